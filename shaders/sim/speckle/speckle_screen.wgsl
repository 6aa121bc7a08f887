// Stage 6: motion, scan conversion from beams to the screen, the screen's gamma and noise, graphics, and rounding to
// grey levels. In a sector, the speckle rotates with the beam and widens with depth.
#include "include/pixel_loop.wgsl"
#include "include/stream.wgsl"

@group(0) @binding(2) var<storage, read_write> instance: array<f32>;
@group(0) @binding(3) var<storage, read_write> mean: array<f32>;
@group(0) @binding(4) var<storage, read_write> interfaces: array<f32>;
@group(0) @binding(5) var<storage> beams: array<vec2f>;
@group(0) @binding(6) var<storage> interface_mask: array<f32>;

fn get_covered_area(scene_frame: SceneFrame) -> vec2i {
  return params.size;
}

fn interpolate_beams(scene_frame: SceneFrame, position: vec2f) -> vec2f {
  let corner = vec2i(floor(position));
  let fraction = fract(position);
#for i in 4
  let value_${i} = beams[get_beam_index(scene_frame, corner + vec2i(${i & 1}, ${i >> 1}))];
#end
  let lateral = vec2f(saturate(0.5 + scenes[scene_frame.scene].screen.beam_sharpness * (fraction.x - 0.5)), fraction.x);
  return mix(mix(value_0, value_1, lateral), mix(value_2, value_3, lateral), fraction.y);
}

// The position on the grid of beams that this frame shows at a position on the screen.
fn locate_beam(scene_frame: SceneFrame, position: vec2f) -> vec2f {
  let screen = &scenes[scene_frame.scene].screen;
  let motion = screen.motion;
  let time = f32(scene_frame.frame) - f32(params.frame_count / 2);
  let wave = motion.wave_amplitude * compute_phasor((dot(motion.wave_number, position) + motion.wave_phase) / TWO_PI).y;
  let moved = position + time * (motion.velocity + time * motion.acceleration + wave);
  var local = rotate_to_local(screen.axis, moved - vec2f(params.size - 1) / 2);
  if screen.apex_px > 0 {
    let from_apex = vec2f(local.x, local.y + screen.apex_px);
    local = vec2f(screen.apex_px * atan2(from_apex.x, from_apex.y), length(from_apex) - screen.apex_px);
  }
  return local / screen.zoom + vec2f(scenes[scene_frame.scene].extent - 1) / 2;
}

// The fraction of the pixel that a graphic covers.
fn compute_coverage(scene: u32, graphic: Graphic, position: vec2f) -> f32 {
  let local = rotate_to_local(graphic.axis, position - graphic.centre);
  let inside = saturate(graphic.half_size - abs(local) + 0.5);
  var is_drawn = fract(local.x / graphic.period_px) < graphic.dash_fraction;
  if graphic.glyph_cell_px > 0 {
    let cell = vec2i(floor(local / graphic.glyph_cell_px));
    is_drawn = is_drawn && map_to_unit_interval(draw_bits(scene, GLYPH_STREAM, 0, 0, cell)).x < 0.5;
  }
  return f32(is_drawn) * inside.x * inside.y;
}

fn process_pixel(scene_frame: SceneFrame, pixel: vec2i) {
  let screen = &scenes[scene_frame.scene].screen;
  let outside_px = max(compute_edge_distance(screen.view, vec2f(pixel)), 0);
  let position = locate_beam(scene_frame, vec2f(pixel) - 2 * outside_px * f32(screen.is_view_mirrored) * screen.view.axis);

  var grey = vec2f();
  if all(screen.smoothing == vec2f()) {
    grey = interpolate_beams(scene_frame, position);
  } else {
    for (var corner = 0u; corner < 4; corner++) {
      grey += interpolate_beams(scene_frame, position + screen.smoothing * (vec2f(vec2u(corner & 1, corner >> 1)) - 0.5)) / 4;
    }
  }
  if screen.gamma != 1 {
    // A two-point quadrature approximates the mean of grey ^ gamma.
    let deviation = min(screen.speckle_deviation, min(grey.y, 1 - grey.y));
    let mapped = pow(max(vec3f(grey.x, grey.y - deviation, grey.y + deviation), vec3f(1e-9)), vec3f(screen.gamma));
    grey = vec2f(mapped.x, (mapped.y + mapped.z) / 2);
  }
  // The noise fades towards black and white, so that clipping it does not shift the mean.
  let noise = SQRT_2 * draw_complex_gaussians(draw_bits(scene_frame.scene, GRABBER_STREAM, scene_frame.frame, 0, pixel)).x;
  grey.x = saturate(grey.x + noise * min(screen.grabber_noise, min(grey.x, 1 - grey.x) / 2));
  grey = select(grey, vec2f(screen.view.added_amplitude), outside_px > 0 && screen.is_view_mirrored == 0);
  for (var index = 0u; index < screen.graphic_count; index++) {
    grey = mix(grey, vec2f(screen.graphics[index].grey), compute_coverage(scene_frame.scene, screen.graphics[index], vec2f(pixel)));
  }

  let index = get_screen_index(scene_frame, pixel);
  instance[index] = min(round(round(grey.x * 255 / screen.level_step) * screen.level_step), 255) / 255;
  mean[index] = grey.y;
  interfaces[index] = interface_mask[get_beam_index(get_scene_frame(scene_frame.index - scene_frame.frame), vec2i(floor(position + 0.501)))];
}
