// Converts a surface to an f32 image: window = brightness / white_level.
#include "../include/params.wgsl"
#include "../include/read_surface.wgsl"
#option THREADS: number

struct Params {
  source_rows: vec3i,
  width: i32,
  white_level: f32,
}

@group(0) @binding(1) var<storage, read_write> window: array<f32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let position = vec2i(vec2u(thread.x, group.y));
  if position.x < params.width {
    window[position.y * params.width + position.x] = compute_brightness(load_source_pixel(position)) / params.white_level;
  }
}
