// Normalizes the `rank` longest columns that rotate_columns.wgsl left, in one workgroup. A zero column stays zero.
#include "../../include/params.wgsl"
// At least `frames`.
#option THREADS: number

struct Params {
  frames: u32,
  rank: u32,
}

// [vector][frame].
@group(0) @binding(1) var<storage, read_write> basis: array<vec2f>;
@group(0) @binding(2) var<storage> covariance: array<vec2f>;

var<workgroup> squared_norms: array<f32, ${THREADS}>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(local_invocation_index) column: u32) {
  let row_count = select(0, params.frames, column < params.frames);
  var squared_norm = 0.0;
  for (var row = 0u; row < row_count; row++) {
    let entry = covariance[column * params.frames + row];
    squared_norm += dot(entry, entry);
  }
  squared_norms[column] = squared_norm;
  workgroupBarrier();

  var position = 0u;
  for (var other = 0u; other < row_count; other++) {
    position += u32((squared_norms[other] > squared_norm) | ((squared_norms[other] == squared_norm) & (other < column)));
  }
  let gain = select(0, inverseSqrt(max(squared_norm, 1e-24)), squared_norm > 1e-24);
  for (var row = 0u; row < select(0, row_count, position < params.rank); row++) {
    basis[position * params.frames + row] = gain * covariance[column * params.frames + row];
  }
}
