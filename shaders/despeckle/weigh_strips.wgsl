// NLM, stage 2 (terms in include/offsets.wgsl). For each pixel p and search offset d, with u over a patch's width:
//   distance(p, d) = sum(column_sums(p + (u, 0), d))
//   w(p, d) = 2 ^ (exponent_scale * distance(p, d))
//   totals(p) = the sum over d of (w(p, d) * image(p + d), w(p, d))
// Fast form: each invocation moves along a strip of ROWS rows, and updates each distance by `change`, the column sum
// that enters the patch minus the one that leaves. Column sums are stored only for a strip's first row. Each other
// row's `change` follows from that of the row above and the squared differences at the patch's 4 corners, which on a
// software driver is cheaper than storing them.
#include "include/offsets.wgsl"
#option ROWS: number

// [slot][y][x].
@group(0) @binding(1) var<storage, read_write> totals: array<vec2f>;
@group(0) @binding(2) var<storage> column_sums: array<OffsetValues>;
@group(0) @binding(3) var<storage> padded: array<f32>;

// From a column of pixels loaded as `name`_0 onwards, gathers the 4 that an offset group reads for row n.
#let gatherRows = (name: string, n: number) => `vec4f(${[0, 1, 2, 3].map((k) => `${name}_${n + k}`).join(', ')})`

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let strip = i32(thread.x);
  if strip >= params.lines {
    return;
  }
  choose_offsets(group.z);
  let radius = params.patch_radius;
  let row_pixels = params.size.x + 2 * params.margin;
  let top = strip * ${ROWS};
  let first_column_sum = (slot * params.lines + strip) * (params.size.x + 2 * radius) + radius;
  let first = i32(group.y) * params.segment_length;
#for i in 4 * ROWS
  var distances_${i & 3}_${i >> 2} = vec4f();
#end

  for (var x = first - 2 * radius; x < min(first + params.segment_length, params.results); x++) {
    let entering = x + radius;
    // No column leaves until the patch is full.
    let leaving = max(x - radius - 1, first - radius);
    let full = f32(x > first);
    // The corners for the strip's second row: (entering, leaving) in the added bottom row, then in the removed top row.
    let corners = vec4i(entering, leaving, entering, leaving) + get_padded_index(0, top) + vec4i(radius + 1, radius + 1, -radius, -radius) * row_pixels;
#for corner in 4
#for n in ROWS - 1
    let unshifted_${corner}_${n} = padded[corners[${corner}] + ${n} * row_pixels];
#end
#end
#for g in 4
    {
      var change = column_sums[first_column_sum + entering][${g}] - full * column_sums[first_column_sum + leaving][${g}];
      distances_${g}_0 += change;
#for corner in 4
#for n in (ROWS > 1 ? ROWS + 2 : 0)
      let shifted_${corner}_${n} = padded[corners[${corner}] + index_deltas[${g}].x + ${n} * row_pixels];
#end
#end
#for n in ROWS - 1
#for corner in 4
      let step_${corner}_${n} = unshifted_${corner}_${n} - ${gatherRows(`shifted_${corner}`, n)};
#end
#let square = (corner: number) => `step_${corner}_${n} * step_${corner}_${n}`
      change += ${square(0)} - ${square(2)} - full * (${square(1)} - ${square(3)});
      distances_${g}_${n + 1} += change;
#end
    }
#end
    if x < first {
      continue;
    }

#for g in 4
#for n in ROWS + 3
    let value_${g}_${n} = padded[get_padded_index(x, top + ${n}) + index_deltas[${g}].x];
#end
#end
#for n in ROWS
    if top + ${n} < params.size.y {
      let total_index = (slot * params.size.y + top + ${n}) * params.size.x + x;
      var total = select(totals[total_index], vec2f(), params.first_group == 0);
#for g in 4
      let weights_${g} = compute_weights(distances_${g}_${n}, ${g});
      total += vec2f(dot(weights_${g}, ${gatherRows(`value_${g}`, n)}), dot(weights_${g}, vec4f(1)));
#end
      totals[total_index] = total;
    }
#end
  }
}
