// Sums the chunks of one layer's weight and bias gradients in a fixed order, divides by the loss scale, and stores them
// in the order of the master weights: [pointwise channel][window channel][tap], then the biases.
#include "../include/params.wgsl"
#include "include/parameter_gradient.wgsl"
// A workgroup sums COLUMNS parameters. The chunks of each parameter are interleaved among SPLITS invocations.
#option COLUMNS: number
#option SPLITS: number

struct Params {
  window_channels: u32,
  pointwise_channels: u32,
  partial_rows: u32,
  partial_columns: u32,
  weight_chunks: u32,
  biases: u32,
  bias_columns: u32,
  bias_chunks: u32,
  first_parameter: u32,
  accumulate: u32,
  // 1, 4 or 9. The partial sums are for a 3 x 3 window, in which a smaller kernel starts at the centre.
  taps: u32,
}

@group(0) @binding(3) var<storage> weight_partials: array<f32>;
@group(0) @binding(4) var<storage> bias_partials: array<f32>;

#if SPLITS > 1
var<workgroup> split_sums: array<array<f32, ${COLUMNS}>, ${SPLITS}>;
#end

// Workgroups with y below `taps` sum one tap each, and the last ones sum the biases.
@compute @workgroup_size(${COLUMNS}, ${SPLITS})
fn main(@builtin(local_invocation_id) local: vec3u, @builtin(workgroup_id) group: vec3u) {
  let item = group.x * ${COLUMNS} + local.x;
  let split = local.y % ${SPLITS};
  let pairs = params.window_channels * params.pointwise_channels;
  let is_active = item < select(pairs, params.biases, group.y == params.taps);
  var parameter = params.taps * pairs + item;
  var sum = 0.0;
  if is_active && group.y == params.taps {
    for (var chunk = split; chunk < params.bias_chunks; chunk += ${SPLITS}) {
      sum += bias_partials[chunk * params.bias_columns + item];
    }
  } else if is_active {
    let window_channel = item / params.pointwise_channels;
    let pointwise_channel = item - window_channel * params.pointwise_channels;
    parameter = (pointwise_channel * params.window_channels + window_channel) * params.taps + group.y;
    let window_tap = select(4 + group.y + group.y / 2, group.y, params.taps == 9);
    for (var chunk = split; chunk < params.weight_chunks; chunk += ${SPLITS}) {
      sum += weight_partials[((chunk * 9 + window_tap) * params.partial_rows + window_channel) * params.partial_columns + pointwise_channel];
    }
  }
#if SPLITS > 1
  split_sums[split][local.x] = sum;
  workgroupBarrier();
#end
  if is_active && split == 0 {
#for other in SPLITS - 1
    sum += split_sums[${other + 1}][local.x];
#end
    store_gradient(params.first_parameter + parameter, sum);
  }
}
