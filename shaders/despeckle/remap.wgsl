// Copies an image, adds a mirrored margin, and applies the intensity mapping MAP that a classical filter needs.
#include "include/plain_image.wgsl"
#include "include/mirror.wgsl"
// `exponential` normalises to [0, 1] and applies exp, and `logarithm` is its inverse. `pearson` normalises to [100,
// 355].
#option MAP: 'none' | 'exponential' | 'logarithm' | 'pearson'
#option THREADS: number
#if MAP !== 'none'
#include "../include/merge_extrema.wgsl"
#end

struct Params {
  size: vec2i,
  margin: i32,
}

@group(0) @binding(1) var<storage, read_write> destination: array<f32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let position = vec2i(vec2u(thread.x, group.y));
  let width = params.size.x + 2 * params.margin;
  if position.x >= width {
    return;
  }
  var value = load_clamped(mirror_position(position.x - params.margin, params.size.x), mirror_position(position.y - params.margin, params.size.y));
#if MAP !== 'none'
  let bounds = merge_extrema();
  // The lower bound avoids division by 0 for a constant image.
  let range = max(bounds.y - bounds.x, 1e-12);
#if MAP === 'logarithm'
  value = bounds.x + range * log(value);
#else
  value = ${MAP === 'pearson' ? '100 + 255 * ' : 'exp'}((value - bounds.x) / range);
#end
#end
  destination[position.y * width + position.x] = value;
}
