// Copies a window from a frame and scales it to [0, 1]. Beyond the frame's edge, and in holes, it mirrors the tissue,
// which preserves the speckle's statistics. Zero padding would darken the border, and edge replication would create
// streaks that resemble structure.
#include "include/frame.wgsl"
#include "include/levels.wgsl"
#include "include/mirror.wgsl"
#option HOLES: boolean
// The window also holds this many neighbouring frames, with the frame in the middle. All are mirrored alike.
#option NEIGHBOURS: number

@group(0) @binding(1) var<storage, read_write> window: array<f32>;

fn load_grey(position: vec2i) -> f32 {
  return convert_to_grey(compute_brightness(load_source_pixel(position)));
}

#if HOLES
@group(0) @binding(2) var<storage> gaps: array<i32>;

// Returns the offset to the nearest tissue. Ties go to the nearest column, then to the left, then upwards.
fn find_tissue_offset(position: vec2i) -> vec2i {
  var best = vec2i(0, gaps[get_gap_index(position)]);
  for (var columns = 1; columns <= params.fill_px && columns * columns < dot(best, best); columns++) {
#for side in 2
    let x_${side} = clamp(position.x ${side ? '+' : '-'} columns, 0, params.frame_size.x - 1);
    let step_${side} = vec2i(x_${side} - position.x, gaps[get_gap_index(vec2i(x_${side}, position.y))]);
    best = select(best, step_${side}, dot(step_${side}, step_${side}) < dot(best, best));
#end
  }
  return best;
}

// Returns the tissue pixel that supplies the value at `position`, or a negative position if none is near.
fn find_source_position(position: vec2i) -> vec2i {
  let step = find_tissue_offset(position);
  if step.y == NO_TISSUE {
    return vec2i(-1);
  }
  let edge = position + step;
  // The reflection axis is half a pixel outside the tissue. If the reflected position is not tissue, `depth` is halved.
  var depth = step - select(vec2i(), sign(step), 2 * abs(step) > abs(step.yx));
  while any(depth != vec2i()) && !is_tissue(clamp(edge + depth, vec2i(), params.frame_size - 1)) {
    depth /= 2;
  }
  return clamp(edge + depth, vec2i(), params.frame_size - 1);
}
#end

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let position = vec2i(vec2u(thread.x, group.y));
  if position.x >= params.window_size.x {
    return;
  }
  let x = mirror_position(params.window_origin.x + position.x, params.frame_size.x);
  let y = mirror_position(params.window_origin.y + position.y, params.frame_size.y);
  let source_position = ${HOLES ? 'find_source_position' : ''}(vec2i(x, y));
#for frame in NEIGHBOURS + 1
#let windowFrame = frame === 0 ? NEIGHBOURS / 2 : frame - Number(frame <= NEIGHBOURS / 2)
  window[(${windowFrame} * params.window_size.y + position.y) * params.window_size.x + position.x] =
    select(0, load_grey(max(source_position, vec2i(0, params.source_rows.x)) + vec2i(0, ${frame} * params.neighbour_rows)), source_position.x >= 0);
#end
}
