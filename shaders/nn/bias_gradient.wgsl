// Sums an output gradient over one chunk of its stored pixels, into partials[chunk][channel]. The chunk includes the
// border and padding, which are zero.
#include "include/tensor.wgsl"
#include "../include/workgroup_reduce.wgsl"

struct Params {
  source: Shape,
  chunk_pixels: u32,
}

@group(0) @binding(1) var<storage, read_write> partials: array<vec4f>;
@group(0) @binding(2) var<storage> source: array<Real4>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let end = min((group.y + 1) * params.chunk_pixels, params.source.block_pixels);
  var sum = vec4f();
  for (var pixel = group.y * params.chunk_pixels + thread; pixel < end; pixel += ${THREADS}) {
    sum += vec4f(source[get_vec4_index(params.source, pixel, group.x)]);
  }
  sum = reduce_workgroup(thread, sum);
  if thread == 0 {
    partials[group.y * params.source.channels / 4 + group.x] = sum;
  }
}
