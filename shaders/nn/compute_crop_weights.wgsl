// Each crop's weight in the loss, so that crops with weak and strong speckle contribute comparably:
//   (REFERENCE_ERROR^2 / (mean((input - target)^2) + MIN_ERROR^2)) ^ (exponent / 2)
// One workgroup processes one crop.
#include "../include/params.wgsl"
#include "../include/workgroup_reduce.wgsl"

// In grey levels from 0 to 1. REFERENCE_ERROR is the RMS error of single-look speckle at a dynamic range of 70 dB.
// MIN_ERROR bounds the weight of a crop without speckle.
const REFERENCE_ERROR = 0.08;
const MIN_ERROR = 0.025;

struct Params {
  image_pixels: u32,
  // The input's frames, of which the middle one is compared.
  frame_count: u32,
  exponent: f32,
}

@group(0) @binding(1) var<storage, read_write> crop_weights: array<f32>;
@group(0) @binding(2) var<storage> inputs: array<f32>;
@group(0) @binding(3) var<storage> targets: array<f32>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let input_start = (group.x * params.frame_count + params.frame_count / 2) * params.image_pixels;
  var sum = 0.0;
  for (var index = thread; index < params.image_pixels; index += ${THREADS}) {
    let error = inputs[input_start + index] - targets[group.x * params.image_pixels + index];
    sum += error * error;
  }
  let variance = reduce_workgroup(thread, vec4f(sum)).x / f32(params.image_pixels);
  if thread == 0 {
    crop_weights[group.x] = pow(REFERENCE_ERROR * REFERENCE_ERROR / (variance + MIN_ERROR * MIN_ERROR), params.exponent / 2);
  }
}
