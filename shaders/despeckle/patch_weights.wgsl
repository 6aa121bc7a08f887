// OBNLM, stage 2 (terms in include/offsets.wgsl). For each patch centre c and search offset d, with u over a patch's
// width:
//   w(c, d) = 2 ^ (exponent_scale * sum(column_sums(c + (u, 0), d)))
// The weight is 0 unless the ratio of the two patch means is between MEAN_RATIO and its inverse, and w(c, 0) is the
// maximum of the other weights. Fast form: a running sum along each row, in two sweeps over the offsets:
//   total       Accumulates (maximum, sum) of w(c, d) for d != 0 in `totals`.
//   normalize   Stores w(c, d) divided by its sum over all d in `normalized_weights`.
#include "include/running_box.wgsl"
#option SWEEP: 'total' | 'normalize'

// [slot][row][column] of centres.
@group(0) @binding(1) var<storage, read_write> totals: array<vec2f>;
@group(0) @binding(2) var<storage> column_sums: array<OffsetValues>;
// The padded image's patch means.
@group(0) @binding(3) var<storage> padded: array<f32>;
#if SWEEP === 'normalize'
@group(0) @binding(4) var<storage, read_write> normalized_weights: array<OffsetValues>;
#end

const MEAN_RATIO = 0.95;

fn compute_term(row: i32, x: i32, end: i32) -> OffsetValues {
  return column_sums[(slot * params.centres.y + row) * (params.size.x + 2 * params.patch_radius) + x + params.patch_radius];
}

fn emit_sum(row: i32, column: i32, distances: OffsetValues) {
  let index = get_padded_index(column * params.stride, row * params.stride);
  let centre = row * params.centres.x + column;
  let total_index = slot * params.centres.x * params.centres.y + centre;
#for g in 4
  let shifted_${g} = ${gatherOffsets('padded', 'index', g)};
  let is_similar_${g} = (shifted_${g} > vec4f(MEAN_RATIO * padded[index])) & (MEAN_RATIO * shifted_${g} < vec4f(padded[index]));
  let weight_${g} = select(vec4f(), compute_weights(distances[${g}], ${g}), is_similar_${g} & (index_deltas[${g}] != vec4i()));
#end

#if SWEEP === 'normalize'
  // The zero offset has the maximum of the other weights, or 1 if they are all 0.
  let centre_weight = select(totals[centre].x, 1, totals[centre].x == 0);
  let scale = 1 / (totals[centre].y + centre_weight);
  normalized_weights[total_index] = OffsetValues(
#for g in 4
    scale * select(weight_${g}, centre_weight * is_in_window[${g}], index_deltas[${g}] == vec4i()),
#end
  );
#else
  let previous = select(totals[total_index], vec2f(), params.first_group == 0);
  let weights = previous.y + dot(weight_0 + weight_1 + weight_2 + weight_3, vec4f(1));
  let largest = max(max(weight_0, weight_1), max(weight_2, weight_3));
  totals[total_index] = vec2f(max(previous.x, max(max(largest.x, largest.y), max(largest.z, largest.w))), weights);
#end
}
