// Composes a transposed convolution with the convolution after it. Along each axis, for taps d and k from 0 to 2:
//   folded[output][input][d - k + 2] += conv[output][intermediate][d] * transposed[input][intermediate][k]
// The result is a transposed convolution of 5 x 5 taps, whose biases include those of the first layer. One invocation
// computes the 25 weights of one output and one input.
#include "../include/params.wgsl"
#include "include/fold.wgsl"
#option THREADS: number

struct Params {
  fold: Fold,
  first_weight: u32,
  first_bias: u32,
}

@group(0) @binding(1) var<storage, read_write> master: array<f32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let fold = params.fold;
  let input = thread.x;
  let output = group.y;
  if input >= fold.inputs {
    return;
  }
  var bias = master[fold.conv_bias + output];
#for tap in 25
  var sum_${tap} = 0.0;
#end
  for (var intermediate = 0u; intermediate < fold.intermediate_channels; intermediate++) {
#for k in 9
    let transposed_${k} = master[get_transposed_weight_index(input, intermediate, ${k})];
#end
#for d in 9
    let conv_${d} = master[get_conv_weight_index(output, intermediate, ${d})];
    bias += conv_${d} * master[fold.transposed_bias + intermediate];
#for k in 9
    sum_${5 * (Math.floor(d / 3) - Math.floor(k / 3) + 2) + (d % 3) - (k % 3) + 2} += conv_${d} * transposed_${k};
#end
#end
  }
#for tap in 25
  master[params.first_weight + (output * fold.inputs + input) * 25 + ${tap}] = sum_${tap};
#end
  if input == 0 {
    master[params.first_bias + output] = bias;
  }
}
