// Extracts the beamformed value sum(w x) from each sum. With COHERENCE, multiplies it by the coherence factor
//   |sum(w x)|^2 / (sum(w) * sum(w |x|^2))
#include "../include/params.wgsl"
#option COHERENCE: boolean
#option THREADS: number

struct Params {
  count: u32,
}

@group(0) @binding(1) var<storage, read_write> values: array<vec2f>;
@group(0) @binding(2) var<storage> sums: array<vec4f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x < params.count {
    let sum = sums[thread.x];
#if COHERENCE
    values[thread.x] = sum.xy * saturate(dot(sum.xy, sum.xy) / max(sum.z * sum.w, 1e-36));
#else
    values[thread.x] = sum.xy;
#end
  }
}
