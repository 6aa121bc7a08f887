// The magnitude of beamformed IQ data times the depth gain, and the largest such value in each frame.
#include "../include/params.wgsl"
#include "../include/workgroup_reduce.wgsl"
#include "include/analytic.wgsl"

struct Params {
  rows: u32,
  columns: u32,
  // The gain is 2 ^ (first + step * row).
  gain_log2: vec2f,
}

@group(0) @binding(1) var<storage, read_write> envelope: array<f32>;
// Non-negative floats sort as their bit patterns do, so an integer atomicMax finds the peak, in any execution order.
@group(0) @binding(2) var<storage, read_write> peak_bits: array<atomic<u32>>;
@group(0) @binding(3) var<storage> iq: array<vec2f>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return max(a, b);
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  var peak = 0.0;
  for (var row = thread; row < params.rows; row += ${THREADS}) {
    let index = (group.y * params.columns + group.x) * params.rows + row;
    let value = compute_magnitude(iq[index]) * exp2(params.gain_log2.x + params.gain_log2.y * f32(row));
    envelope[index] = value;
    peak = max(peak, value);
  }
  peak = reduce_workgroup(thread, vec4f(peak)).x;
  if thread == 0 {
    atomicMax(&peak_bits[group.y], bitcast<u32>(peak));
  }
}
