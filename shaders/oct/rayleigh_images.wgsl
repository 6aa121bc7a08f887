// The paper's training images: clamp(round(base + Rayleigh(sigma)), 0, 255) / 255. An invocation generates four pixels.
#include "../include/params.wgsl"
#include "../include/random.wgsl"
#option THREADS: number

struct RayleighImage {
  key: vec2u,
  sigma: f32,
  base: f32,
}

struct Params {
  pixels: u32,
}

@group(0) @binding(1) var<storage, read_write> images: array<f32>;
@group(0) @binding(2) var<storage> drawn: array<RayleighImage>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let image = drawn[group.y];
  let uniforms = map_to_unit_interval(generate_random_bits(vec4u(image.key, thread.x, 0)));
  let levels = round(image.base + image.sigma * sqrt(max(-2 * log(uniforms), vec4f())));
  for (var pixel = 4 * thread.x; pixel < min(4 * thread.x + 4, params.pixels); pixel++) {
    images[group.y * params.pixels + pixel] = saturate(levels[pixel % 4] / 255);
  }
}
