// The softmax cross-entropy of logits z against labels t, and its gradient times the loss scale:
//   mean over all pixels of w[t] (log(sum over classes of exp(z)) - z[t])
// w is the class's weight, or 0 for the ignored label.
#include "../include/params.wgsl"
#include "../include/workgroup_reduce.wgsl"
#include "include/train_state.wgsl"

struct Params {
  pixels: u32,
  // The pixel count of the whole batch, of which this dispatch may process one chunk.
  batch_pixels: f32,
  first_partial: u32,
  class_count: u32,
  // The distance between a pixel's logits: the pixels of one image, or 1 in a table.
  plane_pixels: u32,
  ignore_label: f32,
  // Further classes have the last weight.
  class_weights: array<vec4f, 16>,
}

// Each workgroup's partial sum, in the layout of loss.wgsl.
@group(0) @binding(1) var<storage, read_write> partials: array<vec2f>;
@group(0) @binding(2) var<storage, read_write> gradient: array<f32>;
@group(0) @binding(3) var<storage> outputs: array<f32>;
@group(0) @binding(4) var<storage> targets: array<f32>;
@group(0) @binding(5) var<storage> state: TrainState;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) thread: u32,
) {
  let stride = params.plane_pixels;
  var loss = 0.0;
  for (var pixel = group.x * ${THREADS} + thread; pixel < params.pixels; pixel += groups.x * ${THREADS}) {
    let first = pixel / stride * params.class_count * stride + pixel % stride;
    let end = first + params.class_count * stride;
    let label = min(u32(max(targets[pixel], 0)), params.class_count - 1);
    let weight_index = min(label, 63);
    let weight = select(params.class_weights[weight_index / 4][weight_index % 4], 0, targets[pixel] == params.ignore_label);
    var largest = outputs[first];
    for (var index = first; index < end; index += stride) {
      largest = max(largest, outputs[index]);
    }
    var sum = 0.0;
    for (var index = first; index < end; index += stride) {
      sum += exp(outputs[index] - largest);
    }
    let label_index = first + label * stride;
    loss += weight * (log(sum) + (largest - outputs[label_index]));
    for (var index = first; index < end; index += stride) {
      gradient[index] = state.loss_scale / params.batch_pixels * weight * (exp(outputs[index] - largest) / sum - f32(index == label_index));
    }
  }
  let total = reduce_workgroup(thread, vec4f(loss)).x;
  if thread == 0 {
    partials[params.first_partial + group.x] = vec2f(total / params.batch_pixels, 0);
  }
}
