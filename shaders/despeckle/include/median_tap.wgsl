#include "plain_image.wgsl"
#option ZERO_PADDED: boolean

fn load_tap(centre: vec2i, column: i32, row: i32) -> f32 {
  let position = centre + vec2i(column - ${COLUMNS >> 1}, row - ${ROWS >> 1});
#if ZERO_PADDED
  return select(0, load_clamped(position.x, position.y), all(position >= vec2i()) && all(position < params.size));
#else
  return load_clamped(position.x, position.y);
#end
}
