// The final write of a parameter's gradient: divides by the loss scale, and flags an overflow. The including shader's
// Params must have `accumulate`, which is 1 for later uses of shared weights and for later chunks of a split batch.
#include "../../include/finite.wgsl"
#include "train_state.wgsl"

@group(0) @binding(1) var<storage, read_write> gradient: array<f32>;
@group(0) @binding(2) var<storage, read_write> overflowed: atomic<u32>;
@group(0) @binding(5) var<storage> state: TrainState;

fn store_gradient(parameter: u32, scaled_sum: f32) {
  if !is_finite(scaled_sum) {
    atomicStore(&overflowed, 1);
  }
  gradient[parameter] = scaled_sum / state.loss_scale + select(0, gradient[parameter], params.accumulate != 0);
}
