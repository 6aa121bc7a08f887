// The maximum or the scaled sum of each 2 x 2 block. The sum implements average pooling and the backward pass of
// upsampling.
#include "include/destination.wgsl"
#include "include/elementwise.wgsl"
#option MAXIMUM: boolean

struct Params {
  source: Shape,
  destination: Shape,
  scale: f32,
  gate_slope: f32,
}

@group(0) @binding(3) var<storage> source: array<Real4>;

fn get_iteration_shape() -> Shape {
  return params.destination;
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
#for i in 4
  let value_${i} = vec4f(source[get_vec4_index(params.source, get_pixel_index(params.source, image, 2 * x + ${i & 1}, 2 * y + ${i >> 1}), channel_vec4)]);
#end
#if MAXIMUM
  let pooled = max(max(value_0, value_1), max(value_2, value_3));
#else
  let pooled = (value_0 + value_1 + value_2 + value_3) * params.scale;
#end
  write_vec4(get_pixel_index(params.destination, image, x, y), channel_vec4, pooled);
}
