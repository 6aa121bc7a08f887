// Ends a training step: sums the loss, computes the scheduled learning rate, and adapts the loss scale.
#include "../include/params.wgsl"
#include "../include/workgroup_reduce.wgsl"
#include "include/train_state.wgsl"

struct Params {
  peak_learning_rate: f32,
  steps: u32,
  warmup_steps: u32,
  decay_steps: u32,
  interval_steps: u32,
  interface_weight: f32,
  max_loss_scale: f32,
  // The scale doubles after this many steps with no overflow.
  scale_growth_steps: u32,
}

@group(0) @binding(1) var<storage, read_write> state: TrainState;
@group(0) @binding(2) var<storage, read_write> overflowed: u32;
@group(0) @binding(3) var<storage> loss_partials: array<vec2f>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(local_invocation_index) thread: u32) {
  var sums = vec4f();
  for (var index = thread; index < arrayLength(&loss_partials); index += ${THREADS}) {
    sums += vec4f(loss_partials[index], 0, 0);
  }
  sums = reduce_workgroup(thread, sums);
  if thread != 0 {
    return;
  }

  state.data_loss = sums.x;
  state.interface_loss = sums.y;
  state.loss = sums.x + params.interface_weight * sums.y;
  state.interval_loss = state.loss + select(state.interval_loss, 0, state.step % params.interval_steps == 0);

  let warmup = f32(state.step + 1) / f32(max(params.warmup_steps, 1));
  let decay = (f32(params.steps) - f32(state.step)) / f32(max(params.decay_steps, 1));
  state.learning_rate = params.peak_learning_rate * saturate(min(warmup, decay));
  state.step++;

  state.skipped = overflowed;
  overflowed = 0;
  if state.skipped != 0 {
    state.loss_scale /= 2;
    state.steps_at_scale = 0;
    return;
  }
  state.updates++;
  state.steps_at_scale++;
  if state.steps_at_scale >= params.scale_growth_steps {
    state.loss_scale = min(2 * state.loss_scale, params.max_loss_scale);
    state.steps_at_scale = 0;
  }
}
