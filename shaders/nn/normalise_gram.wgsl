// Starts the orthogonalisation: scales each step D to a Frobenius norm of 1, which bounds its singular values.
// `gram` is D D^T. `factor` becomes the scale times I, and `normalised` the Gram matrix of factor D.
#include "../include/params.wgsl"
#include "include/weight_matrix.wgsl"
#option THREADS: number
// Divides the row count of every matrix.
#option ROW_MULTIPLE: number

struct Params {
  // Avoids a division by zero when the step is zero.
  min_trace: f32,
}

@group(0) @binding(1) var<storage, read_write> normalised: array<f32>;
@group(0) @binding(2) var<storage, read_write> factor: array<f32>;
@group(0) @binding(3) var<storage> matrices: array<WeightMatrix>;
@group(0) @binding(4) var<storage> gram: array<f32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let matrix = matrices[group.y];
  let row = group.x;
  if row >= matrix.rows {
    return;
  }
  var trace = params.min_trace;
  for (var first_row = 0u; first_row < matrix.rows; first_row += ${ROW_MULTIPLE}) {
#for k in ROW_MULTIPLE
    trace += gram[matrix.first_square + (first_row + ${k}) * (matrix.rows + 1)];
#end
  }
  for (var column = thread; column < matrix.rows; column += ${THREADS}) {
    let index = matrix.first_square + row * matrix.rows + column;
    normalised[index] = gram[index] / trace;
    factor[index] = select(0, inverseSqrt(trace), row == column);
  }
}
