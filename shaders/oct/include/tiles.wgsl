// Frames of f32 grey in [0, 1] are divided into TILE x TILE tiles from the top left; partial tiles are ignored.
// Statistics are in grey levels, 0 to 255.
#include "../../include/params.wgsl"

const TILE = 32u;
// The score penalty of a tile with a standard deviation under 0.5, and the score of a constant or non-finite tile.
const LOW_VARIANCE_SCORE = 1000.0;
const UNUSABLE_SCORE = 1e30;

struct Params {
  size: vec2u,
  tiles: vec2u,
  // The fraction of the usable tiles that is selected.
  selected_fraction: f32,
}

// One tile's or frame's features: (mean, standard deviation, kurtosis, median) of its pixels and of its H, V and D bands.
alias Features = array<vec4f, 4>;

fn count_tiles() -> u32 {
  return params.tiles.x * params.tiles.y;
}

// `tile` is (column, row, frame).
fn get_tile_index(tile: vec3u) -> u32 {
  return (tile.z * params.tiles.y + tile.y) * params.tiles.x + tile.x;
}

fn get_pixel_index(tile: vec3u, x: u32, y: u32) -> u32 {
  return (tile.z * params.size.y + tile.y * TILE + y) * params.size.x + tile.x * TILE + x;
}
