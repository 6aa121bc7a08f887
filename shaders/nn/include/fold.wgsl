// A transposed convolution from `inputs` to `intermediate_channels`, the convolution from those to `outputs`, and the
// indices of their parameters in the master weights.
struct Fold {
  inputs: u32,
  intermediate_channels: u32,
  outputs: u32,
  // The convolution's input channels: the intermediate ones, then those of the skip connection.
  conv_inputs: u32,
  transposed_weight: u32,
  transposed_bias: u32,
  conv_weight: u32,
  conv_bias: u32,
}

fn get_transposed_weight_index(input: u32, intermediate: u32, tap: u32) -> u32 {
  return params.fold.transposed_weight + (input * params.fold.intermediate_channels + intermediate) * 9 + tap;
}

fn get_conv_weight_index(output: u32, intermediate: u32, tap: u32) -> u32 {
  return params.fold.conv_weight + (output * params.fold.conv_inputs + intermediate) * 9 + tap;
}
