// Computes the (minimum, maximum) of each workgroup's strided subset of `values`.
#include "include/params.wgsl"
#include "include/workgroup_reduce.wgsl"

struct Params {
  count: u32,
}

@group(0) @binding(1) var<storage, read_write> extrema: array<vec2f>;
@group(0) @binding(2) var<storage> values: array<f32>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return vec4f(min(a.x, b.x), max(a.y, b.y), 0, 0);
}

@compute @workgroup_size(${THREADS})
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) thread: u32,
) {
  var range = vec4f(values[0]);
  for (var index = group.x * ${THREADS} + thread; index < params.count; index += groups.x * ${THREADS}) {
    range = combine_values(range, vec4f(values[index]));
  }
  range = reduce_workgroup(thread, range);
  if thread == 0 {
    extrema[group.x] = range.xy;
  }
}
