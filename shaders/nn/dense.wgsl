// A dense layer with the activation MODE, or the gradient of its input, which is the same sum with the weights
// transposed.
#include "include/dense_common.wgsl"
#include "include/destination.wgsl"
#include "include/elementwise.wgsl"
#option MODE: 'tanh' | 'relu' | 'none' | 'backward'

#let BACKWARD = MODE === 'backward'

struct Params {
  source: Shape,
  destination: Shape,
  size: DenseSize,
  gate_slope: f32,
}

@group(0) @binding(3) var<storage> source: array<Real>;
@group(0) @binding(4) var<storage> weights: array<f32>;

fn get_iteration_shape() -> Shape {
  return params.destination;
}

fn compute_channel(pixel: u32, channel: u32) -> f32 {
  let size = params.size;
  let terms = size.${BACKWARD ? 'group_outputs' : 'group_inputs'};
  let group = channel / size.${BACKWARD ? 'group_inputs' : 'group_outputs'};
  if group * size.group_outputs >= size.outputs {
    return 0;
  }
#if BACKWARD
  var sum = 0.0;
  let first = size.first_weight + group * terms * size.group_inputs + channel % size.group_inputs;
#else
  var sum = weights[size.first_weight + size.outputs * terms + channel];
  let first = size.first_weight + channel * terms;
#end
  for (var term = 0u; term < terms; term++) {
    let value = f32(source[get_channel_index(params.source, pixel, group * terms + term)]);
    sum = fma(weights[first + term * ${BACKWARD ? 'size.group_inputs' : 1}], value, sum);
  }
  return sum;
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
  let pixel = get_pixel_index(params.destination, image, x, y);
  var value = vec4f();
#for k in 4
  value[${k}] = compute_channel(pixel, 4 * channel_vec4 + ${k});
#end
#if MODE === 'relu'
  value = max(value, vec4f());
#end
#if MODE === 'tanh'
  // Some drivers' tanh overflows into NaN, and it is 1 by here anyway.
  value = tanh(clamp(value, vec4f(-10), vec4f(10)));
#end
  write_vec4(pixel, channel_vec4, value);
}
