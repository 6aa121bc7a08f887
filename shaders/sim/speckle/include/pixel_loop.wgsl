// The entry point of stages whose area depends on the scene. It calls the including shader's `process_pixel` for each
// pixel of `get_covered_area`.
#include "scene.wgsl"

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let scene_frame = get_scene_frame(group.z);
  let area = get_covered_area(scene_frame);
  let y = i32(group.y);
  if y >= area.y {
    return;
  }
  for (var x = i32(thread); x < area.x; x += ${THREADS}) {
    process_pixel(scene_frame, vec2i(x, y));
  }
}
