// Computes each workgroup's partial sums of the mean and mean square of a rectangle. Values are relative to the
// rectangle's first pixel, which avoids cancellation in the f32 variance.
#include "include/plain_image.wgsl"
#include "../include/workgroup_reduce.wgsl"

struct Params {
  size: vec2i,
  corner: vec2i,
  extent: vec2i,
}

// (mean, mean square, the first pixel).
@group(0) @binding(1) var<storage, read_write> moments: array<vec4f>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let first = load_clamped(params.corner.x, params.corner.y);
  var sums = vec2f();
  for (var y = i32(group.x); y < params.extent.y; y += i32(arrayLength(&moments))) {
    for (var x = i32(thread); x < params.extent.x; x += ${THREADS}) {
      let value = load_clamped(params.corner.x + x, params.corner.y + y) - first;
      sums += vec2f(value, value * value);
    }
  }
  let total = reduce_workgroup(thread, vec4f(sums, 0, 0));
  if thread == 0 {
    moments[group.x] = vec4f(total.xy / f32(params.extent.x * params.extent.y), first, 0);
  }
}
