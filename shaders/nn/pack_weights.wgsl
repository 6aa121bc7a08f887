// Copies the f32 master weights of a whole network into the order and precision that its convolutions read.
#option HALF: boolean
#option PERMUTED: boolean
#if HALF
enable f16;
#end
#include "../include/params.wgsl"
#include "include/parameter_index.wgsl"

alias Real = ${HALF ? 'f16' : 'f32'};

struct Params {
  count: u32,
}

@group(0) @binding(1) var<storage, read_write> packed: array<Real>;
@group(0) @binding(2) var<storage> master: array<f32>;
#if PERMUTED
// For each packed weight, the index of its master weight, or -1 for padding.
@group(0) @binding(3) var<storage> master_indices: array<i32>;
#end

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let index = get_parameter_index(thread, groups);
  if index < params.count {
    let master_index = ${PERMUTED ? 'master_indices[index]' : 'select(-1, i32(index), index < arrayLength(&master))'};
    packed[index] = Real(select(0, master[max(master_index, 0)], master_index >= 0));
  }
}
