// A dense layer is a matrix product over each pixel's channels. A grouped layer splits its inputs and outputs evenly
// into groups, and each output depends only on the inputs of its group. Weights are [output][input of its group].
#include "tensor.wgsl"

struct DenseSize {
  group_inputs: u32,
  group_outputs: u32,
  outputs: u32,
  // An index into the master weights. The biases follow the weights.
  first_weight: u32,
}

// The index of one channel in an array of `Real`.
fn get_channel_index(shape: Shape, pixel: u32, channel: u32) -> u32 {
  return get_element_index(shape, pixel, channel, 1);
}
