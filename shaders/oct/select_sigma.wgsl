// Selects each frame's sigma: the mean of the ensemble's members, or the closed form standard deviation /
// DEVIATION_PER_SIGMA. Outside its training distribution an MLP saturates or extrapolates wrongly, which only a
// comparison with the closed form detects.
#include "../include/params.wgsl"
#include "include/noise_level.wgsl"
#option THREADS: number

struct Params {
  trained_range: vec2f,
  // The largest accepted ratio, in either direction, between the members' mean and the closed form.
  max_ratio: f32,
  frames: u32,
}

@group(0) @binding(1) var<storage, read_write> levels: array<NoiseLevel>;
@group(0) @binding(2) var<storage> features: array<array<f32, 16>>;
@group(0) @binding(3) var<storage> members: array<array<f32, 3>>;
@group(0) @binding(4) var<storage> combined: array<f32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  let frame = thread.x;
  if frame >= params.frames {
    return;
  }
  let member_sigmas = vec3f(members[frame][0], members[frame][1], members[frame][2]);
  let mean = (member_sigmas.x + member_sigmas.y + member_sigmas.z) / 3;
  let closed_form = features[frame][1] / DEVIATION_PER_SIGMA;
  let is_consistent = mean <= params.max_ratio * closed_form && closed_form <= params.max_ratio * mean;
  let is_out_of_range = closed_form < params.trained_range.x || max(closed_form, select(0, mean, is_consistent)) > params.trained_range.y;
  let fallback_reason = select(select(2u, 0u, is_consistent), 1u, is_out_of_range);
  levels[frame] = NoiseLevel(select(closed_form, mean, fallback_reason == 0), closed_form, combined[frame], fallback_reason, member_sigmas, mean);
}
