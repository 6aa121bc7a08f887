// Scores each tile's inhomogeneity; lower is more homogeneous:
//   score = (standard deviation of the means of its sixteen 8 x 8 blocks) / (standard deviation of its pixels)
// A workgroup processes one tile, and an invocation one block.
#include "include/tiles.wgsl"
#include "../include/finite.wgsl"
#include "../include/workgroup_reduce.wgsl"

@group(0) @binding(1) var<storage, read_write> scores: array<f32>;
@group(0) @binding(2) var<storage> frames: array<f32>;

const_assert ${THREADS} == 16;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) block: u32) {
  // Subtracting the tile's first pixel prevents cancellation in bright tiles of low variance.
  let origin = frames[get_pixel_index(tile, 0, 0)];
  var sums = vec3f();
  for (var index = 0u; index < 64; index++) {
    let grey = frames[get_pixel_index(tile, 8 * (block % 4) + index % 8, 8 * (block / 4) + index / 8)];
    let level = 255 * (grey - origin);
    sums += select(vec3f(0, 0, 1), vec3f(level, level * level, 0), is_finite(grey) && is_finite(origin)) / 64;
  }
  let means = reduce_workgroup(block, vec4f(sums, sums.x * sums.x) / 16);
  if block != 0 {
    return;
  }
  let variance = means.y - means.x * means.x;
  let score = sqrt(max(means.w - means.x * means.x, 0) / variance) + select(0, LOW_VARIANCE_SCORE, variance < 0.25);
  scores[get_tile_index(tile)] = select(UNUSABLE_SCORE, score, variance > 0 && means.z == 0);
}
