// The median filter for large windows, stage 1. Each invocation quantises one 16 x 2 block to level = round(value *
// white_level), and stores bit b of its 32 levels as one word of plane b.
#include "../include/integer.wgsl"
#include "include/bit_planes.wgsl"
#include "include/median_tap.wgsl"
#option THREADS: number

@group(0) @binding(1) var<storage, read_write> planes: array<u32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let block = vec2i(vec2u(thread.x, group.y));
  if block.x >= params.blocks.x {
    return;
  }
  let corner = block * vec2i(16, 2);
#for i in 32
  let level_${i} = u32(convert_to_i32(floor(saturate(load_tap(corner, ${i % 16}, ${i >> 4})) * params.white_level + 0.5)));
#end
  for (var plane = 0; plane < params.plane_count; plane++) {
    var word = 0u;
#for i in 32
    word |= ((level_${i} >> u32(plane)) & 1) << ${i};
#end
    planes[get_word_index(plane, block)] = word;
  }
}
