// Incoherent compounding: adds the weighted envelope of one image to the real parts of `compound`.
#include "../include/params.wgsl"
#include "include/analytic.wgsl"
#option THREADS: number

struct Params {
  count: u32,
  weight: f32,
  // 0 for the first image, which replaces the contents of `compound`.
  image_index: u32,
}

@group(0) @binding(1) var<storage, read_write> compound: array<vec2f>;
@group(0) @binding(2) var<storage> values: array<vec2f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x < params.count {
    let previous = select(compound[thread.x].x, 0, params.image_index == 0);
    compound[thread.x] = vec2f(previous + params.weight * compute_magnitude(values[thread.x]), 0);
  }
}
