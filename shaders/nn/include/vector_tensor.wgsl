// Tensors for the vector backend, whose lanes are channels. `Params` must have a member `zero`, which is always 0.
#include "../../include/vector.wgsl"
#include "tensor.wgsl"

// The vectors in one block of 16 channels.
#let BLOCK_VECTORS = 16 / LANES

// Returns the index of a pixel's first vec4. If LLVM knew that its low bits are 0, it would turn additions into ORs, and
// then merge no loads.
fn locate_pixel(shape: Shape, block: u32, pixel: u32) -> u32 {
  return bound_index(4 * (block * shape.block_pixels + pixel) + params.zero);
}
