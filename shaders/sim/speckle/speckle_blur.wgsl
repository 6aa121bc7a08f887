// Stage 4: the two Gaussian blurs of a scanner's filter, one axis a dispatch. The lateral pass reads beam pixels. Both
// write (fine instance, fine mean, coarse instance, coarse mean).
#include "include/pixel_loop.wgsl"
#option AXIS: 'x' | 'y'

@group(0) @binding(2) var<storage, read_write> blurred: array<vec4f>;
#if AXIS === 'x'
@group(0) @binding(3) var<storage> beams: array<vec2f>;
#else
@group(0) @binding(4) var<storage> lateral_sums: array<vec4f>;
#end

fn get_covered_area(scene_frame: SceneFrame) -> vec2i {
  return scenes[scene_frame.scene].extent * i32(scenes[scene_frame.scene].screen.scanner_filter.is_enabled);
}

fn process_pixel(scene_frame: SceneFrame, pixel: vec2i) {
  let settings = scenes[scene_frame.scene].screen.scanner_filter;
  let sigmas = max(vec2f(settings.fine_sigma.${AXIS}, settings.coarse_sigma.${AXIS}), vec2f(0.1));
  let radius = i32(2.5 * max(sigmas.x, sigmas.y) + 0.5);
  var sum = vec4f();
  var weight_sum = vec4f();
  for (var distance = -radius; distance <= radius; distance++) {
    let weights = exp(max(-0.5 * f32(distance * distance) / (sigmas * sigmas), vec2f(-60))).xxyy;
#if AXIS === 'x'
    sum += weights * beams[get_beam_index(scene_frame, pixel + vec2i(distance, 0))].xyxy;
#else
    sum += weights * lateral_sums[get_beam_index(scene_frame, pixel + vec2i(0, distance))];
#end
    weight_sum += weights;
  }
  blurred[get_beam_index(scene_frame, pixel)] = sum / weight_sum;
}
