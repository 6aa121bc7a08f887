// The convolution of conv.wgsl, as a sum of SIZE x SIZE matrix products:
//   destination[position][output] = sum over taps and input tiles of source[position + tap][input] * weight[tap][input][output]
// A subgroup accumulates ROWS rows of SIZE positions, for TILES x SIZE output channels. For each column of taps it
// loads its input rows once, directly from storage, and reuses them for every row of taps. Weights are [input /
// SIZE][tap][output][SIZE].
#include "include/matrix.wgsl"
#include "include/conv_common.wgsl"
#option ROWS: number
#option TILES: number

#let OUTPUTS = TILES * SIZE
#let STAGED_PIXELS = SIZE * OUT_STRIDE

@group(0) @binding(3) var<storage> source: array<f16>;
@group(0) @binding(4) var<storage> weights: array<f16>;

// Subgroup matrices have no element access, so results are staged here to apply the bias, activation and bounds test.
// It holds one output row of each subgroup at a time, as [subgroup][tile][pixel][SIZE].
var<workgroup> staged: array<f32, ${SUBGROUPS * STAGED_PIXELS * OUTPUTS}>;

fn write_staged_row(thread: u32, image: u32, corner: vec2u, first_channel_vec4: u32) {
  for (var item = thread; item < ${(SUBGROUPS * STAGED_PIXELS * OUTPUTS) / 4}; item += ${THREADS}) {
    let pixel = item / ${SIZE / 4};
    let matrix = pixel / ${STAGED_PIXELS};
    let x = corner.x + pixel % ${STAGED_PIXELS};
    let y = corner.y + matrix / ${TILES} * ${ROWS * OUT_STRIDE};
    if x < params.destination.width && y < params.destination.height {
      let sum = vec4f(staged[item * 4], staged[item * 4 + 1], staged[item * 4 + 2], staged[item * 4 + 3]);
      finish_vec4(image, x, y, first_channel_vec4 + matrix % ${TILES} * ${SIZE / 4} + item % ${SIZE / 4}, sum);
    }
  }
}

@compute @workgroup_size(${THREADS})
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(subgroup_id) subgroup: u32,
  @builtin(local_invocation_index) thread: u32,
) {
  let output_groups = params.destination.channels / ${OUTPUTS};
  let first_output = group.x % output_groups * ${OUTPUTS};
  let group_position = vec2u(group.x / output_groups * ${SIZE}, group.y * ${SUBGROUPS * ROWS});
  let position = group_position + vec2u(0, subgroup * ${ROWS});
  let is_active = subgroup < ${SUBGROUPS} && position.y < params.sites.y;
  let first_pixel = get_first_source_pixel(group.z, position);

#for y in ROWS * OUT_STRIDE
#for phase in OUT_STRIDE
#for t in TILES
  var sums_${y}_${phase}_${t} = Sums();
#end
#end
#end

  let iteration_count = select(0, params.source.channels / ${SIZE}, is_active);
  for (var iteration = 0u; iteration < iteration_count; iteration++) {
    let first_input = get_matrix_offset(params.source, first_pixel, iteration);
    let tap_stride = params.destination.channels * ${SIZE};
    let first_weight = iteration * ${TAPS * TAPS} * tap_stride + first_output * ${SIZE};
#for dx in TAPS
    {
#for y in countInputs(ROWS)
      let input_${y} = subgroupMatrixLoad<Left, row_major>(
        &source, first_input + (${y} * params.source.row_pixels + ${getTapInput(0, dx)}) * BLOCK, ${BLOCK * IN_STRIDE});
#end
#for dy in TAPS
#for t in TILES
      let weight_${dy}_${t} = subgroupMatrixLoad<Right, col_major>(
        &weights, first_weight + ${dy * TAPS + dx} * tap_stride + ${t * SIZE * SIZE}, ${SIZE});
#for row in ROWS
#let sums = `sums_${getTapOutput(row, dy)}_${getTapOutput(0, dx)}_${t}`
      ${sums} = subgroupMatrixMultiplyAccumulate(input_${getTapInput(row, dy)}, weight_${dy}_${t}, ${sums});
#end
#end
#end
    }
#end
  }

#for y in ROWS * OUT_STRIDE
  workgroupBarrier();
  if is_active {
#for phase in OUT_STRIDE
#for t in TILES
    subgroupMatrixStore<row_major>(
      &staged, ((subgroup * ${TILES} + ${t}) * ${STAGED_PIXELS} + ${phase}) * ${SIZE}, sums_${y}_${phase}_${t}, ${SIZE * OUT_STRIDE});
#end
#end
  }
  workgroupBarrier();
  write_staged_row(thread, group.z, group_position * ${OUT_STRIDE} + vec2u(0, ${y}), first_output / 4);
#end
}
