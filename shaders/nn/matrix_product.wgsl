// The matrix products that orthogonalise the step D of a weight matrix, for all weight matrices in one dispatch.
//   gram    result = D D^T, with D as both left and right.
//   square  result = coefficients . (left right, left, I), all squares.
//   apply   result -= learning rate * coefficients.x * sqrt(columns) * left D, with D as right and the weights as result.
// An invocation accumulates ROWS x COLUMNS values, TERMS products per iteration. If THREADS[1] is 1, CPU drivers
// load `left` as scalars.
#include "../include/params.wgsl"
#include "include/train_state.wgsl"
#include "include/weight_matrix.wgsl"
#option MODE: 'gram' | 'square' | 'apply'
#option ROWS: number
#option COLUMNS: number
#option TERMS: number
#option THREADS: readonly [number, number]

struct Params {
  coefficients: vec3f,
}

@group(0) @binding(1) var<storage, read_write> result: array<f32>;
@group(0) @binding(2) var<storage> left: array<f32>;
@group(0) @binding(3) var<storage> right: array<f32>;
@group(0) @binding(4) var<storage> matrices: array<WeightMatrix>;
@group(0) @binding(5) var<storage> state: TrainState;

@compute @workgroup_size(${THREADS.join(', ')})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let matrix = matrices[group.z];
  let depth = matrix.${MODE === 'gram' ? 'columns' : 'rows'};
  let width = matrix.${MODE === 'apply' ? 'columns' : 'rows'};
  let top = ${THREADS[1] === 1 ? 'group' : 'thread'}.y * ${ROWS};
  let column = thread.x * ${COLUMNS};
  if top >= matrix.rows || column >= width || state.skipped != 0 {
    return;
  }
  let first_left = matrix.${MODE === 'gram' ? 'first_weight' : 'first_square'} + top * depth;
  let first_right = matrix.${MODE === 'square' ? 'first_square' : 'first_weight'};
  // The strides of `right` for the next column of the result, and for the next term of a sum.
  let step = ${MODE === 'gram' ? 'vec2u(depth, 1)' : 'vec2u(1, width)'};

#for row in ROWS
#for k in COLUMNS
  var sum_${row}_${k} = 0.0;
#end
#end
  for (var term = 0u; term < depth; term += ${TERMS}) {
#for t in TERMS
#for k in COLUMNS
    let right_${t}_${k} = right[first_right + (column + ${k}) * step.x + (term + ${t}) * step.y];
#end
#for row in ROWS
    let left_${row}_${t} = left[first_left + ${row} * depth + term + ${t}];
#for k in COLUMNS
    sum_${row}_${k} = fma(left_${row}_${t}, right_${t}_${k}, sum_${row}_${k});
#end
#end
#end
  }

  let corner = matrix.${MODE === 'apply' ? 'first_weight' : 'first_square'} + top * width + column;
#for row in ROWS
#for k in COLUMNS
#let index = `corner + ${row} * width + ${k}`
#if MODE === 'gram'
  result[${index}] = sum_${row}_${k};
#end
#if MODE === 'square'
  result[${index}] = dot(params.coefficients, vec3f(sum_${row}_${k}, left[${index}], f32(top + ${row} == column + ${k})));
#end
#if MODE === 'apply'
  result[${index}] -= state.learning_rate * params.coefficients.x * sqrt(f32(width)) * sum_${row}_${k};
#end
#end
#end
}
