// The entry point of element-wise stages. It calls the including shader's `process_vec4` once for each four channels of
// each pixel of `get_iteration_shape()`. Adjacent invocations access adjacent memory.
#include "tensor.wgsl"
#option ROW_THREADS: number
#option THREAD_ROWS: number
#option VEC4_THREADS: number

@compute @workgroup_size(${ROW_THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let shape = get_iteration_shape();
  let image = group.z % shape.images;
  let channel_vec4 = group.z / shape.images * ${VEC4_THREADS} + thread.x % ${VEC4_THREADS};
  let x = thread.x / ${VEC4_THREADS};
  if x >= shape.width {
    return;
  }
  let top = group.y * ${THREAD_ROWS};
  for (var y = top; y < min(top + ${THREAD_ROWS}, shape.height); y++) {
    process_vec4(image, x, y, channel_vec4);
  }
}
