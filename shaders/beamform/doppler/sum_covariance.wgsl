// Adds the partial sums of correlate_frames.wgsl, in a fixed order.
#include "../../include/params.wgsl"
#option THREADS: number

struct Params {
  entries: u32,
  blocks: u32,
}

@group(0) @binding(1) var<storage, read_write> covariance: array<vec2f>;
@group(0) @binding(2) var<storage> partial_sums: array<vec2f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x < params.entries {
    var sum = vec2f();
    for (var block = 0u; block < params.blocks; block++) {
      sum += partial_sums[block * params.entries + thread.x];
    }
    covariance[thread.x] = sum;
  }
}
