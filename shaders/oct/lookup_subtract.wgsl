// The paper's lookup filter: destination = source - noise + mean(noise).
#include "../include/params.wgsl"
#option THREADS: number

struct Params {
  pixels: u32,
}

@group(0) @binding(1) var<storage, read_write> destination: array<f32>;
@group(0) @binding(2) var<storage> source: array<f32>;
@group(0) @binding(3) var<storage> noise: array<f32>;
@group(0) @binding(4) var<storage> partial_means: array<f32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  var mean = 0.0;
  for (var part = 0u; part < arrayLength(&partial_means); part++) {
    mean += partial_means[part];
  }
  for (var index = thread.x; index < params.pixels; index += arrayLength(&partial_means) * ${THREADS}) {
    destination[index] = source[index] - noise[index] + mean;
  }
}
