// OBNLM, stages 3 and 4 (terms in include/offsets.wgsl). With c over the centres of the patches that cover pixel p:
//   W(p, d) = sum(normalized_weights(c, d))
//   totals(p) = the sum over the search offsets d of (W(p, d) * image(p + d), W(p, d))
// A patch's normalized weights sum to 1, so the second total is the number of patches that cover p.
// Fast form: W is a separable box filter, computed as running sums along rows and then (VERTICAL) along columns.
#include "include/running_box.wgsl"

// Horizontal pass: [slot][row][column] of centres. Vertical pass: the horizontal pass's `row_weights`.
@group(0) @binding(2) var<storage> normalized_weights: array<OffsetValues>;
#if VERTICAL
// [slot][y][x] of (weighted value, weight).
@group(0) @binding(1) var<storage, read_write> totals: array<vec2f>;
@group(0) @binding(3) var<storage> padded: array<f32>;
#else
// [slot][row of centres][x].
@group(0) @binding(4) var<storage, read_write> row_weights: array<OffsetValues>;
#end

#if VERTICAL
var<private> shifted_pixels: OffsetValues;

fn start_line(x: i32, position: i32, y: i32) {
  let index = get_padded_index(x, y);
  shifted_pixels = ${loadInitialRows('index')};
}
#end

fn compute_term(line: i32, position: i32, end: i32) -> OffsetValues {
  let centre = position / params.stride;
  if position < 0 || centre * params.stride != position || centre >= params.centres.${VERTICAL ? 'y' : 'x'} {
    return OffsetValues();
  }
#if VERTICAL
  return normalized_weights[(slot * params.centres.y + centre) * params.size.x + line];
#else
  return normalized_weights[(slot * params.centres.y + line) * params.centres.x + centre];
#end
}

fn emit_sum(line: i32, position: i32, sum: OffsetValues) {
#if VERTICAL
  let index = get_padded_index(line, position);
  let total_index = (slot * params.size.y + position) * params.size.x + line;
  shifted_pixels = ${advanceRow('shifted_pixels', 'index')};
  var total = select(totals[total_index], vec2f(), params.first_group == 0);
#for g in 4
  total += vec2f(dot(sum[${g}], shifted_pixels[${g}]), dot(sum[${g}], vec4f(1)));
#end
  totals[total_index] = total;
#else
  row_weights[(slot * params.centres.y + line) * params.size.x + position] = sum;
#end
}
