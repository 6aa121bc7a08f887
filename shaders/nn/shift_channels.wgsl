// destination[c] = source[c - shift]. Channels below `shift` keep their values, and channels past the source become 0.
// This is a concatenation whose second input does not start at a block of channels, and its backward pass.
#include "include/destination.wgsl"
#include "include/elementwise.wgsl"

struct Params {
  source: Shape,
  destination: Shape,
  source_channels: i32,
  shift: i32,
  gate_slope: f32,
}

@group(0) @binding(3) var<storage> source: array<Real>;

fn get_iteration_shape() -> Shape {
  return params.destination;
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
  let pixel = get_pixel_index(params.destination, image, x, y);
  var value = vec4f(destination[get_vec4_index(params.destination, pixel, channel_vec4)]);
  for (var k = 0; k < 4; k++) {
    let channel = 4 * i32(channel_vec4) + k - params.shift;
    if channel >= params.source_channels {
      value[k] = 0;
    } else if channel >= 0 {
      value[k] = f32(source[get_element_index(params.source, pixel, u32(channel), 1)]);
    }
  }
  write_vec4(pixel, channel_vec4, value);
}
