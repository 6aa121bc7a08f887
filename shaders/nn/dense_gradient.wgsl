// The gradient of a dense layer's weights and biases:
//   gradient[output][input] = sum over pixels of source[input] * output_gradient[output]
// A workgroup sums four inputs of one output over the whole batch. The bias is the weight of an extra input of constant
// 1.
#include "include/dense_common.wgsl"
#include "include/parameter_gradient.wgsl"
#include "../include/workgroup_reduce.wgsl"

struct Params {
  source: Shape,
  size: DenseSize,
  accumulate: u32,
}

// The layer's input, and its output's gradient.
@group(0) @binding(3) var<storage> source: array<Real>;
@group(0) @binding(4) var<storage> output_gradient: array<Real>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let shape = params.source;
  let size = params.size;
  let output = group.y;
  let inputs = 4 * group.x + vec4u(0, 1, 2, 3);
  let channels = output / size.group_outputs * size.group_inputs + min(inputs, vec4u(size.group_inputs - 1));
  var sum = vec4f();
  for (var row = 0u; row < shape.images * shape.height; row++) {
    for (var x = thread; x < shape.width; x += ${THREADS}) {
      let pixel = get_pixel_index(shape, row / shape.height, x, row % shape.height);
      var values = vec4f();
#for k in 4
      values[${k}] = f32(source[get_channel_index(shape, pixel, channels[${k}])]);
#end
      sum += select(vec4f(1), values, inputs < vec4u(size.group_inputs)) * f32(output_gradient[get_channel_index(shape, pixel, output)]);
    }
  }
  sum = reduce_workgroup(thread, sum);
  for (var k = 0u; thread == 0 && k < 4 && inputs[k] <= size.group_inputs; k++) {
    let is_bias = inputs[k] == size.group_inputs;
    let parameter = select(output * size.group_inputs + inputs[k], size.outputs * size.group_inputs + output, is_bias);
    store_gradient(size.first_weight + parameter, sum[k]);
  }
}
