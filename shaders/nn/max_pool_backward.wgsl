// Writes each pooled gradient to the first maximum of its 2 x 2 block, and zero to the other three pixels.
#include "include/destination.wgsl"
#include "include/elementwise.wgsl"

struct Params {
  source: Shape,
  destination: Shape,
  gate_slope: f32,
}

@group(0) @binding(3) var<storage> source: array<Real4>;
// The forward pass's input.
@group(0) @binding(4) var<storage> unpooled: array<Real4>;

fn get_iteration_shape() -> Shape {
  return params.source;
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
  var remaining_gradient = vec4f(source[get_vec4_index(params.source, get_pixel_index(params.source, image, x, y), channel_vec4)]);
#for i in 4
  let pixel_${i} = get_pixel_index(params.destination, image, 2 * x + ${i & 1}, 2 * y + ${i >> 1});
  let value_${i} = unpooled[get_vec4_index(params.destination, pixel_${i}, channel_vec4)];
#end
  let largest = max(max(value_0, value_1), max(value_2, value_3));
#for i in 4
  write_vec4(pixel_${i}, channel_vec4, select(vec4f(), remaining_gradient, value_${i} == largest));
  remaining_gradient = select(remaining_gradient, vec4f(), value_${i} == largest);
#end
}
