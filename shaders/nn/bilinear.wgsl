// Bilinear upsampling by 2 or, BACKWARD, its adjoint. Along an axis of n inputs, output o samples the input at
//   o / 2 - 1 / 4, clamped to [0, n - 1], or with align_corners at o (n - 1) / (2 n - 1).
#include "include/destination.wgsl"
#include "include/elementwise.wgsl"
#option BACKWARD: boolean

struct Params {
  source: Shape,
  destination: Shape,
  align_corners: u32,
  gate_slope: f32,
}

@group(0) @binding(3) var<storage> source: array<Real4>;

fn get_iteration_shape() -> Shape {
  return params.destination;
}

// Along each axis, an output is a mix of the input at half its position and one neighbour of that input.
struct Sample {
  neighbour: vec2u,
  neighbour_weight: vec2f,
}

fn locate_sample(output: vec2u) -> Sample {
  let size = vec2u(params.${BACKWARD ? 'destination' : 'source'}.width, params.${BACKWARD ? 'destination' : 'source'}.height);
  // Relative to the input at half the position, so that it stays precise in large images.
  let offset = vec2f(output % 2) / 2 - select(vec2f(0.25), vec2f(output) / vec2f(4 * size - 2), params.align_corners != 0);
  return Sample(vec2u(clamp(vec2i(output / 2) + vec2i(sign(offset)), vec2i(), vec2i(size) - 1)), abs(offset));
}

fn load_source(image: u32, x: u32, y: u32, channel_vec4: u32) -> vec4f {
  return vec4f(source[get_vec4_index(params.source, get_pixel_index(params.source, image, x, y), channel_vec4)]);
}

fn process_vec4(image: u32, x: u32, y: u32, channel_vec4: u32) {
  let position = vec2u(x, y);
#if BACKWARD
  // The outputs from 2 position - 1 to 2 position + 2 can read this input.
  let first = max(2 * position, vec2u(1)) - 1;
  let end = min(2 * position + 3, vec2u(params.source.width, params.source.height));
  var value = vec4f();
  for (var row = first.y; row < end.y; row++) {
    for (var column = first.x; column < end.x; column++) {
      let sample = locate_sample(vec2u(column, row));
      let weight = mix(vec2f(vec2u(column, row) / 2 == position), vec2f(sample.neighbour == position), sample.neighbour_weight);
      value += weight.x * weight.y * load_source(image, column, row, channel_vec4);
    }
  }
#else
  let sample = locate_sample(position);
#for i in 2
#let row = i ? 'sample.neighbour.y' : 'y / 2'
  let row_${i} = mix(load_source(image, x / 2, ${row}, channel_vec4), load_source(image, sample.neighbour.x, ${row}, channel_vec4), sample.neighbour_weight.x);
#end
  let value = mix(row_0, row_1, sample.neighbour_weight.y);
#end
  write_vec4(get_pixel_index(params.destination, image, x, y), channel_vec4, value);
}
