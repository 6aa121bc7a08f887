// The weights of conv_vector.wgsl. Each row (a, b, c) of a 3 x 3 kernel becomes the six points of Winograd's F(4, 3),
//   a / 4, -(a + b + c) / 6, -(a - b + c) / 6, (a + 2 b + 4 c) / 24, (a - 2 b + 4 c) / 24, c,
// and each column (a, b, c) of those becomes the four points of F(2, 3), a, (a + b + c) / 2, (a - b + c) / 2, c.
// With the k and j of conv_vector.wgsl, the layout is
//   [phase][block of outputs][pass][column][row][input vector][k][output vector][j][lane]
// Channels that only pad a block get zeros. An invocation takes one input and one output.
#include "../include/params.wgsl"
#option LANES: number

struct Params {
  // `weights` is [output / group_size][input][tap][group_size], with this many inputs and outputs.
  input_count: u32,
  output_count: u32,
  group_size: u32,
  // The first inputs, in whole blocks of 16, are one pass a block. The others are passes of 4.
  wide_input_count: u32,
  // 4 or 16.
  block_outputs: u32,
  // The kernel has tap_count x tap_count taps. A phase takes the 3 x 3 at
  // tap_stride * (column, row) + first_tap + phase_step * phase.
  tap_count: i32,
  tap_stride: i32,
  first_tap: i32,
  phase_step: i32,
  // 24, or 1 to store only the centre tap.
  point_count: u32,
}

@group(0) @binding(1) var<storage, read_write> transformed: array<f32>;
@group(0) @binding(2) var<storage> weights: array<f32>;

// Taps outside the kernel are zero.
fn load_tap(first_weight: u32, tap: vec2i) -> f32 {
  let clamped = clamp(tap, vec2i(), vec2i(params.tap_count - 1));
  return select(0, weights[first_weight + u32(clamped.y * params.tap_count + clamped.x) * params.group_size], all(tap == clamped));
}

// Returns the index of a weight among those of one point of a pass.
fn locate_weight(input: u32, output: u32, pass_inputs: u32) -> u32 {
  let input_lane = input % ${LANES};
  let output_lane = output % ${LANES};
  let sum_count = min(min(pass_inputs, params.block_outputs), ${LANES}) / 4;
  let lane_count = min(max(pass_inputs, params.block_outputs), ${LANES});
  let k = (input ^ output) & 3;
  let j = ((input_lane ^ output_lane) / 4) & (sum_count - 1);
  let lane = select(output_lane, (input_lane & ~3u) | (output & 3), pass_inputs > 4);
  let output_vector_count = max(params.block_outputs / ${LANES}, 1);
  return (((input / ${LANES} * 4 + k) * output_vector_count + output / ${LANES}) * sum_count + j) * lane_count + lane;
}

@compute @workgroup_size(16)
fn main(@builtin(local_invocation_index) block_output: u32, @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {
  if block_output >= params.block_outputs {
    return;
  }
  let input = group.y;
  let is_present = 16 * group.x + block_output < params.output_count;
  let output = min(16 * group.x + block_output, params.output_count - 1);
  let first_weight = (output / params.group_size * params.input_count + input) * u32(params.tap_count * params.tap_count) * params.group_size + output % params.group_size;
  let first_tap = params.first_tap + params.phase_step * vec2i(i32(group.z & 1), i32(group.z >> 1));
  // Each column of the kernel is a vec3f.
#for column in 3
  let ${'abc'[column]} = select(vec3f(), vec3f(${[0, 1, 2].map((row) => `load_tap(first_weight, first_tap + params.tap_stride * vec2i(${column}, ${row}))`)}), is_present);
#end

  let pass_inputs = select(4u, 16u, input < params.wide_input_count);
  let pass_input = input & (pass_inputs - 1);
  let first_input = (group.z * groups.x + group.x) * params.input_count + input - pass_input;
  let index = first_input * params.block_outputs * params.point_count + locate_weight(pass_input, block_output, pass_inputs);
  if params.point_count == 1 {
    transformed[index] = b.y;
    return;
  }
#for x in 6
  let column_${x} = ${['a / 4', '-(a + b + c) / 6', '-(a - b + c) / 6', '(a + 2 * b + 4 * c) / 24', '(a - 2 * b + 4 * c) / 24', 'c'][x]};
#for y in 4
  transformed[index + ${4 * x + y} * pass_inputs * params.block_outputs] = ${[`column_${x}.x`, `dot(column_${x}, vec3f(0.5))`, `dot(column_${x}, vec3f(0.5, -0.5, 0.5))`, `column_${x}.z`][y]};
#end
#end
}
