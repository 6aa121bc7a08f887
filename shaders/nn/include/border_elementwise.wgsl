// The entry point of stages that process the outermost pixels of each output image, enlarged by MARGIN on each side. It
// calls the including shader's `process_vec4` once for each four channels of each such pixel.
#include "tensor.wgsl"
#include "fold.wgsl"
#option THREADS: number

struct Params {
  source: Shape,
  destination: Shape,
  fold: Fold,
  gate_slope: f32,
}

@group(0) @binding(4) var<storage> master: array<f32>;

fn is_inside(shape: Shape, position: vec2i) -> bool {
  return all(vec2u(position) < vec2u(shape.width, shape.height));
}

// `border_values` is [image][intermediate channel / 4][pixel]. Its pixels are the row above the image, the row below,
// the column to the left and the column to the right.
fn get_border_index(image: u32, channel_vec4: u32, position: vec2i) -> u32 {
  let size = vec2i(vec2u(params.destination.width, params.destination.height));
  let in_row = position.x + 1 + select(size.x + 2, 0, position.y < 0);
  let in_column = 2 * (size.x + 2) + position.y + select(size.y, 0, position.x < 0);
  let pixel = select(in_column, in_row, position.y < 0 || position.y == size.y);
  return (image * params.fold.intermediate_channels / 4 + channel_vec4) * u32(2 * (size.x + 2 + size.y)) + u32(pixel);
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let size = vec2u(params.destination.width, params.destination.height) + 2 * MARGIN;
  let far_side = group.y % 2 * (size - 1);
  // The rows include the corners.
  let is_row = group.y < 2;
  if thread.x < select(size.y - 2, size.x, is_row) {
    let position = select(vec2u(far_side.x, thread.x + 1), vec2u(thread.x, far_side.y), is_row);
    process_vec4(group.z % params.source.images, vec2i(position) - MARGIN, group.z / params.source.images);
  }
}
