// Tensors as subgroup matrices. Include this first: `enable` must precede all declarations.
#include "../../include/subgroup_matrix.wgsl"
#include "tensor.wgsl"

// The element offset of the matrix that starts at `pixel` and holds SIZE channels from `channel_tile * SIZE`.
fn get_matrix_offset(shape: Shape, pixel: u32, channel_tile: u32) -> u32 {
  return get_element_index(shape, pixel, channel_tile, ${SIZE}) * ${SIZE};
}
