// The largest magnitude in a Doppler ensemble, and at least MIN_SCALE. `peak_bits` must be cleared before the first segment.
#include "../../include/params.wgsl"
#include "../include/analytic.wgsl"
#option THREADS: number

struct Params {
  points: u32,
  frames: u32,
}

// Non-negative floats sort as their bit patterns do.
@group(0) @binding(1) var<storage, read_write> peak_bits: atomic<u32>;
// [frame][point].
@group(0) @binding(2) var<storage> ensemble: array<vec2f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x < params.points {
    var peak = MIN_SCALE;
    for (var frame = 0u; frame < params.frames; frame++) {
      peak = max(peak, compute_magnitude(ensemble[frame * params.points + thread.x]));
    }
    atomicMax(&peak_bits, bitcast<u32>(peak));
  }
}
