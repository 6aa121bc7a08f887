// Replaces the gradients of each pair of tied parameters with their mean, so that the two parameters stay equal.
#include "../include/params.wgsl"
#include "include/parameter_index.wgsl"

struct Params {
  count: u32,
}

@group(0) @binding(1) var<storage, read_write> gradient: array<f32>;
@group(0) @binding(2) var<storage> tied_indices: array<u32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let index = get_parameter_index(thread, groups);
  if index >= params.count || tied_indices[index] <= index {
    return;
  }
  let mean = (gradient[index] + gradient[tied_indices[index]]) / 2;
  gradient[index] = mean;
  gradient[tied_indices[index]] = mean;
}
