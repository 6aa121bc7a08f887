// The matrix of one cluster's inverse Fourier transform, for deposit_traces_vector.wgsl: exp(2 pi i f t) at each of its
// frequencies f and times t, and 0 at those that only pad a pass or a workgroup. The layout is
//   [time / TIMES][frequency][cosine, sine][time % TIMES]
#include "../include/params.wgsl"
#include "../include/complex.wgsl"
#include "include/cluster.wgsl"
#option TIMES: number

struct Params {
  elements: u32,
  sample_us: f32,
  frequency_capacity: u32,
}

@group(0) @binding(1) var<storage, read_write> phasors: array<f32>;

@compute @workgroup_size(${TIMES})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let cluster = clusters[0];
  let frequency_mhz = cluster.first_mhz + f32(group.y) * cluster.step_mhz;
  let is_padding = thread.x >= cluster.half_samples || group.y >= cluster.frequencies;
  let phasor = select(compute_phasor(frequency_mhz * params.sample_us * (f32(thread.x) + 0.5)), vec2f(), is_padding);
  let index = (group.x * params.frequency_capacity + group.y) * ${2 * TIMES} + thread.x % ${TIMES};
  phasors[index] = phasor.x;
  phasors[index + ${TIMES}] = phasor.y;
}
