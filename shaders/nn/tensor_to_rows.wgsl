// A tensor one pixel tall to a table of f32, with a row for each sample, as gain * value + offset.
#include "include/elementwise.wgsl"

struct Params {
  source: Shape,
  columns: u32,
  gain: f32,
  offset: f32,
}

@group(0) @binding(1) var<storage, read_write> rows: array<f32>;
@group(0) @binding(2) var<storage> source: array<Real4>;

fn get_iteration_shape() -> Shape {
  return params.source;
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
  let value = vec4f(source[get_vec4_index(params.source, get_pixel_index(params.source, image, x, y), channel_vec4)]);
  for (var column = 4 * channel_vec4; column < min(4 * channel_vec4 + 4, params.columns); column++) {
    rows[x * params.columns + column] = value[column % 4] * params.gain + params.offset;
  }
}
