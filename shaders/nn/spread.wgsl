// Repeats each pixel FACTOR x FACTOR times, multiplies it by `scale`, and adds an optional addend. With FACTOR 2 this
// is upsampling and the backward pass of average pooling; with 1, addition, concatenation and their backward passes.
#include "include/destination.wgsl"
#include "include/elementwise.wgsl"
#option FACTOR: number
#option ADDEND: boolean

struct Params {
  source: Shape,
  destination: Shape,
  scale: f32,
  gate_slope: f32,
}

@group(0) @binding(3) var<storage> source: array<Real4>;
#if ADDEND
@group(0) @binding(4) var<storage> addend: array<Real4>;
#end

fn get_iteration_shape() -> Shape {
  return params.source;
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
  let value = vec4f(source[get_vec4_index(params.source, get_pixel_index(params.source, image, x, y), channel_vec4)]) * params.scale;
#for dy in FACTOR
#for dx in FACTOR
  {
    let pixel = get_pixel_index(params.destination, image, ${FACTOR} * x + ${dx}, ${FACTOR} * y + ${dy});
#if ADDEND
    write_vec4(pixel, channel_vec4, value + vec4f(addend[get_vec4_index(params.destination, pixel, channel_vec4)]));
#else
    write_vec4(pixel, channel_vec4, value);
#end
  }
#end
#end
}
