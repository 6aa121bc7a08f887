// Declarations that every backend's weight gradient shares. The gradient correlates `window_operand`, which is read
// through a 3 x 3 window at a STRIDE of 1 or 2, with `pointwise_operand`, which is read at the window's centre. WGSL
// has no float atomics, so each chunk of pixels writes separate sums, as [tap][window channel][pointwise channel].
#include "tensor.wgsl"
#option STRIDE: number
#option ROWS: number

#let countWindowPixels = (pixels: number) => (pixels - 1) * STRIDE + 3

struct Params {
  window_operand: Shape,
  pointwise_operand: Shape,
  // The tile columns and rows of one image. Tiles may overhang it, because `pointwise_operand` is zero there.
  tiles: vec2u,
  chunks: u32,
  // The length of the last axis of the partial sums.
  partial_columns: u32,
}

struct TileStart {
  window_pixel: u32,
  pointwise_pixel: u32,
}

fn locate_tile(tile: u32, tile_width: u32) -> TileStart {
  let tile_row = tile / params.tiles.x;
  let image = tile_row / params.tiles.y;
  let x = (tile - tile_row * params.tiles.x) * tile_width;
  let y = (tile_row - image * params.tiles.y) * ${ROWS};
  return TileStart(get_window_origin(params.window_operand, image, x * ${STRIDE}, y * ${STRIDE}), get_pixel_index(params.pointwise_operand, image, x, y));
}

fn count_tiles() -> u32 {
  return params.tiles.x * params.tiles.y * params.pointwise_operand.images;
}

fn get_partial_index(chunk: u32, tap: u32, window_channel: u32, pointwise_channel: u32) -> u32 {
  return ((chunk * 9 + tap) * params.window_operand.channels + window_channel) * params.partial_columns + pointwise_channel;
}
