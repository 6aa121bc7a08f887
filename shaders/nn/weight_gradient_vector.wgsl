// Partial sums of a 3 x 3 convolution's weight gradient, for a CPU driver; weight_gradient_common.wgsl defines the operands:
//   partials[chunk][tap][a][b] += sum over pixels p of window_operand[STRIDE * p + tap][a] * pointwise_operand[p][b]
//
// Fast form: lanes are channels b. A workgroup takes one tile of COLUMNS x 8 pixels, one row of taps and 4 channels a, which
// makes 12 sums. Tiles past the image add nothing, because `pointwise_operand` is zero there. A dispatch adds one tile to
// each chunk.
#include "include/vector_tensor.wgsl"
#option STRIDE: number
#option COLUMNS: number

struct Params {
  window_operand: Shape,
  pointwise_operand: Shape,
  tiles: vec2u,
  first_tile: u32,
  partial_columns: u32,
  zero: u32,
}

@group(0) @binding(1) var<storage, read_write> partials: array<vec4f>;
@group(0) @binding(2) var<storage> window_operand: array<vec4f>;
@group(0) @binding(3) var<storage> pointwise_operand: array<vec4f>;

@compute @workgroup_size(${LANES})
fn main(@builtin(subgroup_invocation_id) lane: u32, @builtin(workgroup_id) group: vec3u) {
  ${LANE_TESTS}
  let tap_row = group.x % 3;
  let window_vec4 = group.x / 3;
  let pointwise_vec4 = ${LANE_VEC4S} * group.y;
  let tile = params.first_tile + group.z;
  let tile_row = tile / params.tiles.x;
  let image = tile_row / params.tiles.y;
  let corner = vec2u(${COLUMNS}, 8) * vec2u(tile - tile_row * params.tiles.x, tile_row - image * params.tiles.y);
  let first_pointwise = locate_pixel(params.pointwise_operand, pointwise_vec4 / 4, get_pixel_index(params.pointwise_operand, image, corner.x, corner.y)) + pointwise_vec4 % 4;
  let first_window = locate_pixel(params.window_operand, window_vec4 / 4, get_window_origin(params.window_operand, image, ${STRIDE} * corner.x, ${STRIDE} * corner.y + tap_row)) + window_vec4 % 4;
  let last_window_row = ${STRIDE} * (params.pointwise_operand.height - 1 - corner.y);

#let SUMS = listItems(12, (i) => `sum_${i}`)
#for i in 12
  var sum_${i} = 0.0;
#end
#for y in 8
  {
    let pointwise_row = bound_index(first_pointwise + ${4 * y} * params.pointwise_operand.row_pixels);
    // A row past the image only multiplies zeros, but could lie outside the buffer.
    let window_row = bound_index(first_window + 4 * params.window_operand.row_pixels * ${STRIDE === 1 ? y : `min(${STRIDE * y}, last_window_row)`});
#for column in (COLUMNS - 1) * STRIDE + 3
#if column % STRIDE === 0 && column < COLUMNS * STRIDE
    ${loadVector(`pointwise_${column}`, 'pointwise_operand', 'pointwise_row', (4 * column) / STRIDE)}
#end
#for channel in 4
    let window_${column}_${channel} = window_operand[window_row + ${4 * column}][${channel}];
#for tap in 3
#if column >= tap && (column - tap) % STRIDE === 0 && column - tap < COLUMNS * STRIDE
    sum_${4 * tap + channel} = fma(pointwise_${column - tap}, window_${column}_${channel}, sum_${4 * tap + channel});
#end
#end
#end
#end
  }
  ${endBlock(SUMS, 'partials[0].x')}
#end

  let first_row = (group.z * 9 + tap_row * 3) * params.window_operand.channels + 4 * window_vec4;
#for i in 12
  let index_${i} = bound_index((first_row + ${i >> 2} * params.window_operand.channels + ${i & 3}) * (params.partial_columns / 4) + pointwise_vec4 + params.zero);
  ${loadVector(`partial_${i}`, 'partials', `index_${i}`, 0)}
  sum_${i} += select(0, partial_${i}, params.first_tile > 0);
#end
  ${endBlock(SUMS, 'partials[0].x')}
#for i in 12
  ${storeVector(`sum_${i}`, 'partials', `index_${i}`, 0)}
#end
}
