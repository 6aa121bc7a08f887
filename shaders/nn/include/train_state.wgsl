// The mutable state of training, except weights and moments. It stays on the GPU, so a step needs no readback.
struct TrainState {
  // The number of batches processed, and how many of them updated the weights.
  step: u32,
  updates: u32,
  // The backward pass multiplies gradients by this, to keep them within the range of f16.
  loss_scale: f32,
  steps_at_scale: u32,
  // The last step's loss is data_loss + interface_weight * interface_loss.
  loss: f32,
  data_loss: f32,
  interface_loss: f32,
  // The sum of losses since the last multiple of the logging interval.
  interval_loss: f32,
  learning_rate: f32,
  // 1 if the last step's gradient overflowed, so the optimiser must not update the weights.
  skipped: u32,
}
