// Averages the features of each frame's selected tiles; the result is 0 if none is selected. A workgroup processes one
// band of one frame.
#include "include/tiles.wgsl"
#include "../include/workgroup_reduce.wgsl"

@group(0) @binding(1) var<storage, read_write> averages: array<Features>;
@group(0) @binding(2) var<storage> features: array<Features>;
@group(0) @binding(3) var<storage> selected: array<u32>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  var sum = vec4f();
  var count = 0.0;
  for (var tile = group.y * count_tiles() + thread; tile < (group.y + 1) * count_tiles(); tile += ${THREADS}) {
    if selected[tile] != 0 {
      sum += features[tile][group.x];
      count += 1;
    }
  }
  sum = reduce_workgroup(thread, sum);
  workgroupBarrier();
  count = reduce_workgroup(thread, vec4f(count)).x;
  if thread == 0 {
    averages[group.y][group.x] = sum / max(count, 1);
  }
}
