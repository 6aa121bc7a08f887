// The noise image of the paper's lookup filter: the Rayleigh quantile of each pixel's grey level g,
//   noise = sigma * sqrt(-2 ln(1 - g / 256))
// rounded to 0.01 grey levels, the step of the paper's table. Each workgroup also writes its term of the image's mean.
#include "../include/params.wgsl"
#include "../include/workgroup_reduce.wgsl"
#include "include/noise_level.wgsl"

struct Params {
  pixels: u32,
}

@group(0) @binding(1) var<storage, read_write> noise: array<f32>;
@group(0) @binding(2) var<storage, read_write> partial_means: array<f32>;
@group(0) @binding(3) var<storage> source: array<f32>;
@group(0) @binding(4) var<storage> level: NoiseLevel;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(local_invocation_index) local: u32) {
  var sum = 0.0;
  for (var index = thread.x; index < params.pixels; index += arrayLength(&partial_means) * ${THREADS}) {
    let levels = level.sigma * sqrt(max(-2 * log(1 - saturate(source[index]) * 255 / 256), 0));
    let value = min(round(100 * levels) / 25500, 1);
    noise[index] = value;
    sum += value;
  }
  sum = reduce_workgroup(local, vec4f(sum)).x;
  if local == 0 {
    partial_means[thread.x / ${THREADS}] = sum / f32(params.pixels);
  }
}
