// A table of f32, with a row for each sample, to a tensor one pixel tall: each column becomes a channel, as its own
// gain * value + offset.
#include "include/destination.wgsl"
#include "include/elementwise.wgsl"

struct Params {
  destination: Shape,
  columns: u32,
  gate_slope: f32,
  gains: array<vec4f, 16>,
  offsets: array<vec4f, 16>,
}

@group(0) @binding(3) var<storage> rows: array<f32>;

fn get_iteration_shape() -> Shape {
  return params.destination;
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
  var value = vec4f();
  for (var column = 4 * channel_vec4; column < min(4 * channel_vec4 + 4, params.columns); column++) {
    value[column % 4] = rows[x * params.columns + column];
  }
  write_vec4(get_pixel_index(params.destination, image, x, y), channel_vec4, value * params.gains[channel_vec4] + params.offsets[channel_vec4]);
}
