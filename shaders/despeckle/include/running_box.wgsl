// A box filter along a line: sum(r) = the sum of compute_term(i) for |i - r * result_stride| <= patch_radius.
// Fast form: a running sum that adds entering terms and subtracts leaving terms. The including shader defines
// `compute_term`, and `emit_sum`, which receives each sum.
#include "offsets.wgsl"
// Lines are columns. The including shader also defines `start_line`, which initialises its cache of shifted pixels.
#option VERTICAL: boolean

// Advances the cached shifted pixels by one row, to those of `index`, with one load per offset group.
#let advanceRow = (values: string, index: string) => `OffsetValues(${[0, 1, 2, 3].map((g) => `vec4f(${values}[${g}].yzw, padded[${index} + index_deltas[${g}].w])`).join(', ')})`
// The cache contents from which `advanceRow` gives the shifted pixels of `index`.
#let loadInitialRows = (index: string) => `OffsetValues(${[0, 1, 2, 3].map((g) => `${gatherOffsets('padded', index, g)}.xxyz`).join(', ')})`

const ENTERING = 0;
const LEAVING = 1;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let line = i32(thread.x);
  if line >= params.lines {
    return;
  }
  choose_offsets(group.z);

  let first = i32(group.y) * params.segment_length;
  var sum = OffsetValues();
  var entering = first * params.result_stride - params.patch_radius;
  var leaving = entering;
#if VERTICAL
  start_line(line, entering, first);
#end
  for (var result = first; result < min(first + params.segment_length, params.results); result++) {
    for (; entering <= result * params.result_stride + params.patch_radius; entering++) {
      sum += compute_term(line, entering, ENTERING);
    }
    for (; leaving < result * params.result_stride - params.patch_radius; leaving++) {
      sum -= compute_term(line, leaving, LEAVING);
    }
    emit_sum(line, result, sum);
  }
}
