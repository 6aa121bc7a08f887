// A scene's field, before or after the axial point spread. It has a plane of complex echoes for each look of each frame,
// and one plane of (mean power, coherent echo), which is the same in all of them. Planes have side margins of the point
// spread's radius. The workgroups of a scene's first frame process all its frames, which share their addresses and weights.
#include "scene.wgsl"
#option FRAMES: number

const FRAME_COUNT = ${FRAMES};

fn get_row_stride(scene: u32) -> i32 {
  return scenes[scene].extent.x + 2 * scenes[scene].probe.lateral.radius;
}

fn get_mean_plane_start(scene_frame: SceneFrame) -> i32 {
  return i32(scene_frame.index / FRAME_COUNT * (FRAME_COUNT * params.max_look_count + 1)) * params.slot_length;
}

// Of the look's first frame. Each later frame starts `params.slot_length` after the previous one.
fn get_echo_plane_start(scene_frame: SceneFrame, look: u32) -> i32 {
  return get_mean_plane_start(scene_frame) + i32(1 + FRAME_COUNT * look) * params.slot_length;
}

// Returns the weights of (mean power, coherent echo) for one PSF tap. The coherent echo's weight is normalized by `peak`,
// so that a wire retains its amplitude.
fn compute_mean_weights(tap: f32, peak: f32) -> vec2f {
  return vec2f(tap * tap, tap / peak);
}
