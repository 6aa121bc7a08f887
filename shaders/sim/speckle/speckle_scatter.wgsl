// Stage 1: complex scatterers for every look of every frame, over the grid and its margins, with their mean power and
// the coherent echo beside them. With r = frame_correlation and complex Gaussian noise n, frame t has
//   s[t] = r * s[t - 1] + sqrt(1 - r^2) * n[t].
// Also marks the pixels on bright outlines, for the interface loss.
#include "include/field.wgsl"
#include "include/pixel_loop.wgsl"
#include "include/tissue.wgsl"

@group(0) @binding(2) var<storage, read_write> field: array<vec2f>;
@group(0) @binding(3) var<storage, read_write> interface_mask: array<f32>;

fn get_covered_area(scene_frame: SceneFrame) -> vec2i {
  let scene = &scenes[scene_frame.scene];
  return select(vec2i(), scene.extent + 2 * vec2i(scene.probe.lateral.radius, scene.probe.axial.radius), scene_frame.frame == 0);
}

fn process_pixel(scene_frame: SceneFrame, padded_pixel: vec2i) {
  let probe = &scenes[scene_frame.scene].probe;
  let pixel = padded_pixel - vec2i(probe.lateral.radius, probe.axial.radius);
  let tissue = sample_tissue(scene_frame.scene, vec2f(pixel));
  let power = tissue.amplitude * tissue.amplitude;
  let is_occupied = map_to_unit_interval(draw_bits(scene_frame.scene, SCATTERER_STREAM, 0, 0, pixel)).z < probe.occupancy;
  let amplitude = sqrt(select(0, power / probe.occupancy, is_occupied) + probe.noise_floor * probe.noise_floor);
  let offset = padded_pixel.y * get_row_stride(scene_frame.scene) + padded_pixel.x;
  field[get_mean_plane_start(scene_frame) + offset] = vec2f(power, tissue.coherent_echo);
  for (var look = 0u; look < probe.look_count; look++) {
    var scatterer = vec2f();
    for (var frame = 0u; frame < FRAME_COUNT; frame++) {
      let correlation = select(probe.frame_correlation, 0, frame == 0);
      let noise = draw_complex_gaussians(draw_bits(scene_frame.scene, SCATTERER_STREAM, frame, look, pixel)).xy;
      scatterer = correlation * scatterer + sqrt(1 - correlation * correlation) * noise;
      field[get_echo_plane_start(scene_frame, look) + i32(frame) * params.slot_length + offset] = amplitude * scatterer;
    }
  }
  if all(pixel >= vec2i()) && all(pixel < scenes[scene_frame.scene].extent) {
    interface_mask[get_beam_index(scene_frame, pixel)] = f32(tissue.is_on_interface);
  }
}
