// The final write of every kernel that produces a tensor. A backward pass multiplies by the activation's derivative
// (GATE) and sums over the tensor's consumers (ACCUMULATE) here, so neither needs a separate dispatch.
#include "tensor.wgsl"
#option GATE: 'none' | 'slope' | 'tanh'
#option ACCUMULATE: boolean
#option FLAGS_OVERFLOW: boolean

@group(0) @binding(1) var<storage, read_write> destination: array<Real4>;
#if GATE !== 'none'
// The activations whose gradient `destination` holds.
@group(0) @binding(2) var<storage> saved_activations: array<Real4>;
#end
#if FLAGS_OVERFLOW
// Set to 1 if a value is outside the range of f16. WGSL leaves that conversion's result indeterminate, so it need not
// be infinite.
@group(0) @binding(7) var<storage, read_write> overflowed: atomic<u32>;
#end

fn write_vec4(pixel: u32, channel_vec4: u32, result: vec4f) {
  let index = get_vec4_index(params.destination, pixel, channel_vec4);
  var value = result;
#if GATE === 'slope'
  value = select(value * params.gate_slope, value, saved_activations[index] > Real4());
#end
#if GATE === 'tanh'
  value *= 1 - vec4f(saved_activations[index]) * vec4f(saved_activations[index]);
#end
#if ACCUMULATE
  value += vec4f(destination[index]);
#end
#if FLAGS_OVERFLOW
  if any(abs(value) >= vec4f(65504)) {
    atomicStore(&overflowed, 1);
  }
#end
  destination[index] = Real4(value);
}
