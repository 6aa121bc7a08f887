// bias_gradient.wgsl for a CPU driver. A workgroup sums one block of channels over CHUNK_PIXELS stored pixels, into
// partials[chunk][channel]. The chunk includes the border and padding, which are zero.
#include "include/vector_tensor.wgsl"
// A multiple of 8, as `block_pixels` is.
#option CHUNK_PIXELS: number

struct Params {
  source: Shape,
  zero: u32,
}

@group(0) @binding(1) var<storage, read_write> partials: array<vec4f>;
@group(0) @binding(2) var<storage> source: array<vec4f>;

@compute @workgroup_size(${LANES})
fn main(@builtin(subgroup_invocation_id) lane: u32, @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {
  ${LANE_TESTS}
#for v in BLOCK_VECTORS
  var sum_${v} = 0.0;
#end
#for run in CHUNK_PIXELS / 8
  {
    // Pixels past the end are replaced by the first 8, which are in the zero border.
    let pixel = group.x * ${CHUNK_PIXELS} + ${8 * run};
    let index = locate_pixel(params.source, group.y, select(0, pixel, pixel < params.source.block_pixels));
#for v in BLOCK_VECTORS
#for i in 8
    ${loadVector(`value_${v}_${i}`, 'source', 'index', 4 * i + LANE_VEC4S * v)}
#end
    sum_${v} += ${listItems(8, (i) => `value_${v}_${i}`).join(' + ')};
#end
  }
#end
  ${endBlock(listItems(BLOCK_VECTORS, (v) => `sum_${v}`), 'partials[0].x')}
  let index = bound_index(4 * (group.x * groups.y + group.y));
#for v in BLOCK_VECTORS
  ${storeVector(`sum_${v}`, 'partials', 'index', LANE_VEC4S * v)}
#end
}
