// An activation function y = f(x) or, BACKWARD, the gradient of x from y and its gradient g:
//   relu     max(x, slope x)            g, or slope g where y <= 0
//   sigmoid  1 / (1 + exp(-x))          g y (1 - y)
//   tanh     tanh(x)                    g (1 - y^2)
//   softmax  exp(x) / sum of exp(x)     y (g - sum of g y), with sums over the pixel's channels
#include "include/destination.wgsl"
#include "include/elementwise.wgsl"
#option FUNCTION: 'relu' | 'sigmoid' | 'tanh' | 'softmax'
#option BACKWARD: boolean

struct Params {
  destination: Shape,
  channels: u32,
  slope: f32,
  gate_slope: f32,
}

// x, or g. Every tensor has the strides of the destination.
@group(0) @binding(3) var<storage> source: array<Real4>;
#if BACKWARD
@group(0) @binding(4) var<storage> outputs: array<Real4>;
#end

fn get_iteration_shape() -> Shape {
  return params.destination;
}

fn process_vec4(image: u32, column: u32, row: u32, channel_vec4: u32) {
  let pixel = get_pixel_index(params.destination, image, column, row);
  let index = get_vec4_index(params.destination, pixel, channel_vec4);
  let x = vec4f(source[index]);
#if FUNCTION === 'softmax'
  // The sum is relative to the largest value so far, so no exponential overflows.
  var largest = -3e38;
  var sum = 0.0;
  for (var channel = 0u; channel < params.channels; channel++) {
    let other = get_vec4_index(params.destination, pixel, channel / 4);
    let value = f32(source[other][channel % 4]);
#if BACKWARD
    sum += value * f32(outputs[other][channel % 4]);
#else
    sum = sum * exp(min(largest - value, 0)) + exp(min(value - largest, 0));
    largest = max(largest, value);
#end
  }
#end
#if BACKWARD
  let y = vec4f(outputs[index]);
  let result = ${{ relu: 'select(params.slope * x, x, y > vec4f())', sigmoid: 'x * y * (1 - y)', tanh: 'x * (1 - y * y)', softmax: 'y * (x - sum)' }[FUNCTION]};
#else
  // The clamps prevent overflows inside exp and tanh.
  let result = ${{ relu: 'max(x, params.slope * x)', sigmoid: '1 / (1 + exp(min(-x, vec4f(80))))', tanh: 'tanh(clamp(x, vec4f(-10), vec4f(10)))', softmax: 'exp(x - largest) / sum' }[FUNCTION]};
#end
  write_vec4(pixel, channel_vec4, select(vec4f(), result, 4 * channel_vec4 + vec4u(0, 1, 2, 3) < vec4u(params.channels)));
}
