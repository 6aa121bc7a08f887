// Plain f32 images to a tensor: each FACTOR x FACTOR block becomes one pixel's channels, row by row, as
// gain * value + offset. The blocks of FRAMES frames follow one another; an image that has only one frame repeats it.
// Also the backward pass of pixel_shuffle.
#include "include/destination.wgsl"
#include "include/elementwise.wgsl"
#option FACTOR: number
#option FRAMES: number
#option SOURCE_FRAMES: number

struct Params {
  destination: Shape,
  gain: f32,
  offset: f32,
  gate_slope: f32,
}

@group(0) @binding(3) var<storage> images: array<f32>;

fn get_iteration_shape() -> Shape {
  return params.destination;
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
  let shape = params.destination;
  var value = vec4f();
#for k in Math.min(4, FRAMES * FACTOR * FACTOR)
  if channel_vec4 * 4 + ${k} < ${FRAMES * FACTOR * FACTOR} {
    let frame = image * ${SOURCE_FRAMES} + min((channel_vec4 * 4 + ${k}) / ${FACTOR * FACTOR}, ${SOURCE_FRAMES - 1});
    let channel = (channel_vec4 * 4 + ${k}) % ${FACTOR * FACTOR};
    let row = (frame * shape.height + y) * ${FACTOR} + channel / ${FACTOR};
    value[${k}] = images[(row * shape.width + x) * ${FACTOR} + channel % ${FACTOR}] * params.gain + params.offset;
  }
#end
  write_vec4(get_pixel_index(shape, image, x, y), channel_vec4, value);
}
