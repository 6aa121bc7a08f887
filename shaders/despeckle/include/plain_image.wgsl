// One row-major f32 image of `params.size`.
#include "../../include/params.wgsl"

@group(0) @binding(2) var<storage> source: array<f32>;

// Coordinates outside the image are clamped to its edge.
fn load_clamped(x: i32, y: i32) -> f32 {
  return source[clamp(y, 0, params.size.y - 1) * params.size.x + clamp(x, 0, params.size.x - 1)];
}
