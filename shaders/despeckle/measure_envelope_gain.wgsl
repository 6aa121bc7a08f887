// The GPU form of `measureGain` in src/data/envelope.ts, in one workgroup:
// envelope_gain = sum(weight * before) / sum(weight * after), where weight = min(max_weight_ratio * mean(after) / after, 1).
#include "../include/params.wgsl"
#include "include/levels_struct.wgsl"
#include "../include/workgroup_reduce.wgsl"

struct Params {
  count: u32,
  max_weight_ratio: f32,
}

@group(0) @binding(1) var<storage, read_write> levels: Levels;
@group(0) @binding(2) var<storage> pairs: array<vec2f>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

// Returns the weighted sums of (before, after, 1) to every invocation.
fn sum_pairs(thread: u32, max_level: f32) -> vec4f {
  var sums = vec4f();
  for (var index = thread; index < params.count; index += ${THREADS}) {
    let pair = pairs[index];
    if pair.y > 0 {
      sums += min(max_level / pair.y, 1) * vec4f(pair, 1, 0);
    }
  }
  reduce_workgroup(thread, sums);
  return workgroupUniformLoad(&partial_results[0]);
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(local_invocation_index) thread: u32) {
  // No filtered sample exceeds white, so every weight is 1.
  let unweighted = sum_pairs(thread, 1);
  let sums = sum_pairs(thread, params.max_weight_ratio * unweighted.y / max(unweighted.z, 1));
  if thread == 0 {
    levels.envelope_gain = select(1, sums.x / sums.y, sums.x > 0);
  }
}
