// The loss of an output O against the other speckle instance T, and its gradient times the loss scale:
//   mean(((1 - W)(O - T))^2) + interface_weight * mean((W (blur(O) - T))^2)
// W is the blurred interface map, normalised to [0, 1] over the whole batch. Without INTERFACES it is 0: plain MSE.
// With a robust error r, the first term's e^2 becomes 2 r^2 (sqrt(1 + e^2 / r^2) - 1), which grows like |e| past r.
// With ABSOLUTE, it becomes |e|.
// With CROP_WEIGHTS, the first term is multiplied by a weight for each crop; see compute_crop_weights.wgsl.
#include "../include/params.wgsl"
#include "../include/workgroup_reduce.wgsl"
#include "include/train_state.wgsl"
#option INTERFACES: boolean
#option CROP_WEIGHTS: boolean
#option ABSOLUTE: boolean

struct Params {
  pixels: u32,
  // The pixel count of the whole batch, of which this dispatch may process one chunk.
  batch_pixels: f32,
  first_partial: u32,
  interface_weight: f32,
  // 1 / r^2, or 0 for none.
  robustness: f32,
  image_pixels: u32,
  first_image: u32,
}

// Each workgroup's partial sums of the two means.
@group(0) @binding(1) var<storage, read_write> partials: array<vec2f>;
@group(0) @binding(2) var<storage, read_write> gradient: array<f32>;
@group(0) @binding(3) var<storage> outputs: array<f32>;
@group(0) @binding(4) var<storage> targets: array<f32>;
@group(0) @binding(5) var<storage> state: TrainState;
#if INTERFACES
// In: blur(O). Out: the gradient with respect to it.
@group(0) @binding(6) var<storage, read_write> blurred: array<f32>;
@group(0) @binding(7) var<storage> interface_weight_map: array<f32>;
#include "../include/merge_extrema.wgsl"
#end
#if CROP_WEIGHTS
@group(0) @binding(9) var<storage> crop_weights: array<f32>;
#end

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) thread: u32,
) {
#if INTERFACES
  let range = merge_extrema();
#end
  let gradient_scale = 2 * state.loss_scale / params.batch_pixels;
  var sums = vec4f();
  for (var index = group.x * ${THREADS} + thread; index < params.pixels; index += groups.x * ${THREADS}) {
#if INTERFACES
    let weight = (interface_weight_map[index] - range.x) / (range.y - range.x + 1e-7);
    let interface_error = weight * (blurred[index] - targets[index]);
    sums.y += interface_error * interface_error;
    blurred[index] = gradient_scale * params.interface_weight * weight * interface_error;
#else
    let weight = 0.0;
#end
#if CROP_WEIGHTS
    let crop_weight = crop_weights[params.first_image + index / params.image_pixels];
#else
    let crop_weight = 1.0;
#end
    let error = (1 - weight) * (outputs[index] - targets[index]);
#if ABSOLUTE
    sums.x += crop_weight * abs(error);
    gradient[index] = crop_weight * gradient_scale * sign(error) / 2;
#else
    let softening = sqrt(1 + params.robustness * error * error);
    sums.x += crop_weight * 2 * error * error / (1 + softening);
    gradient[index] = crop_weight * gradient_scale * (1 - weight) * error / softening;
#end
  }
  sums = reduce_workgroup(thread, sums);
  if thread == 0 {
    partials[params.first_partial + group.x] = sums.xy / params.batch_pixels;
  }
}
