// A tensor to plain f32 images: each pixel's channels become a FACTOR x FACTOR block in each of PLANES planes, as
// gain * value + offset.
#include "include/elementwise.wgsl"
#option FACTOR: number
#option PLANES: number

struct Params {
  source: Shape,
  gain: f32,
  offset: f32,
}

@group(0) @binding(1) var<storage, read_write> images: array<f32>;
@group(0) @binding(2) var<storage> source: array<Real4>;

fn get_iteration_shape() -> Shape {
  return params.source;
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
  if channel_vec4 * 4 >= ${PLANES * FACTOR * FACTOR} {
    return;
  }
  let shape = params.source;
  let value = vec4f(source[get_vec4_index(shape, get_pixel_index(shape, image, x, y), channel_vec4)]) * params.gain + params.offset;
#for k in Math.min(4, PLANES * FACTOR * FACTOR)
  if channel_vec4 * 4 + ${k} < ${PLANES * FACTOR * FACTOR} {
    let plane = image * ${PLANES} + (channel_vec4 * 4 + ${k}) / ${FACTOR * FACTOR};
    let channel = (channel_vec4 * 4 + ${k}) % ${FACTOR * FACTOR};
    let row = (plane * shape.height + y) * ${FACTOR} + channel / ${FACTOR};
    images[(row * shape.width + x) * ${FACTOR} + channel % ${FACTOR}] = value[${k}];
  }
#end
}
