// Direct f32 convolution. In the mode `same`, before the bias and activation:
//   destination[y][x][o] = sum over i, dy, dx of weight[o][i][dy][dx] * source[y + dy - 1][x + dx - 1][i]
// Each invocation accumulates a tile of ROWS x COLUMNS output positions (input positions if transposed) by OUTPUTS
// channels in registers, and reads STEP input channels per iteration. Weights are [output /
// OUTPUTS][input][tap][OUTPUTS], and are uniform across a workgroup.
#include "include/conv_common.wgsl"
#option ROWS: number
#option COLUMNS: number
#option OUTPUTS: number
#option STEP: 1 | 4
#option THREADS: number
#option COARSE: boolean

#let VEC4S = OUTPUTS / 4

alias Step = ${STEP === 4 ? 'vec4f' : 'f32'};

@group(0) @binding(3) var<storage> source: array<Step>;
@group(0) @binding(4) var<storage> weights: array<vec4f>;
#if COARSE
// A tensor of half the size of `source`, which is upsampled and added to it on load.
@group(0) @binding(6) var<storage> coarse: array<Step>;
#end
// Along one axis: which loaded value of `coarse` is added to an input of the tile, and that value's offset in pixels.
// Only a tile of one position can start at an odd coordinate.
#let getCoarseIndex = (input: number, positions: number) => (positions === 1 ? input : (input + 1) >> 1)
#let getCoarseOffset = (input: number, positions: number, axis: string) => (positions === 1 ? `(position.${axis} % 2 + ${input + 1}) / 2` : input)

// Tiles are numbered across the whole batch, so that narrow images still fill their workgroups. The group of output
// channels varies fastest, so consecutive workgroups find their common input in the cache.
@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let tiles = (params.sites + vec2u(${COLUMNS - 1}, ${ROWS - 1})) / vec2u(${COLUMNS}, ${ROWS});
  let tile = group.y * ${THREADS} + thread;
  let tile_row = tile / tiles.x;
  let image = tile_row / tiles.y;
  if image >= params.source.images {
    return;
  }
  let position = vec2u((tile - tile_row * tiles.x) * ${COLUMNS}, (tile_row - image * tiles.y) * ${ROWS});
  let first_pixel = get_first_source_pixel(image, position);

#for y in ROWS * OUT_STRIDE
#for x in COLUMNS * OUT_STRIDE
#for q in VEC4S
  var sum_${y}_${x}_${q} = vec4f();
#end
#end
#end

  for (var iteration = 0u; iteration < params.source.channels / ${STEP}; iteration++) {
    let first_input = get_element_index(params.source, first_pixel, iteration, ${STEP});
    let first_weight = (group.x * params.source.channels + iteration * ${STEP}) * ${TAPS * TAPS * VEC4S};
#if COARSE
    let first_coarse = get_element_index(params.coarse, get_window_origin(params.coarse, image, position.x / 2, position.y / 2), iteration, ${STEP});
#for y in getCoarseIndex(ROWS + 1, ROWS) + 1
#for x in getCoarseIndex(COLUMNS + 1, COLUMNS) + 1
    let coarse_${y}_${x} = coarse[first_coarse + (${getCoarseOffset(y, ROWS, 'y')} * params.coarse.row_pixels + ${getCoarseOffset(x, COLUMNS, 'x')}) * ${BLOCK / STEP}];
#end
#end
#end
#for y in countInputs(ROWS)
#for x in countInputs(COLUMNS)
#let addend = COARSE ? ` + coarse_${getCoarseIndex(y, ROWS)}_${getCoarseIndex(x, COLUMNS)}` : ''
    let input_${y}_${x} = source[first_input + (${y} * params.source.row_pixels + ${x}) * ${BLOCK / STEP}]${addend};
#end
#end
#for q in VEC4S
#for k in STEP
#for tap in TAPS * TAPS
    let weight_${q}_${k}_${tap} = weights[first_weight + ${(k * TAPS * TAPS + tap) * VEC4S + q}];
#end
#for row in ROWS
#for column in COLUMNS
#for dy in TAPS
#for dx in TAPS
#let sum = `sum_${getTapOutput(row, dy)}_${getTapOutput(column, dx)}_${q}`
    ${sum} = fma(weight_${q}_${k}_${dy * TAPS + dx}, vec4f(input_${getTapInput(row, dy)}_${getTapInput(column, dx)}${STEP === 4 ? `[${k}]` : ''}), ${sum});
#end
#end
#end
#end
#end
#end
  }

  let corner = position * ${OUT_STRIDE};
#for y in ROWS * OUT_STRIDE
#for x in COLUMNS * OUT_STRIDE
  if corner.x + ${x} < params.destination.width && corner.y + ${y} < params.destination.height {
#for q in VEC4S
    finish_vec4(image, corner.x + ${x}, corner.y + ${y}, group.x * ${VEC4S} + ${q}, sum_${y}_${x}_${q});
#end
  }
#end
#end
}
