// Stage 5: a scanner's speckle filter, which smooths along the local orientation and so joins speckle grains into
// curves, and its edge enhancement. ScannerFilter in include/scene.wgsl has the formula. The mean image has no speckle,
// so only the linear part applies to it.
#include "include/pixel_loop.wgsl"

@group(0) @binding(2) var<storage, read_write> beams: array<vec2f>;
@group(0) @binding(3) var<storage> blurred: array<vec4f>;

fn get_covered_area(scene_frame: SceneFrame) -> vec2i {
  return scenes[scene_frame.scene].extent * i32(scenes[scene_frame.scene].screen.scanner_filter.is_enabled);
}

fn sample_fine(scene_frame: SceneFrame, position: vec2f) -> f32 {
  let corner = vec2i(floor(position));
  let fraction = fract(position);
#for i in 4
  let value_${i} = blurred[get_beam_index(scene_frame, corner + vec2i(${i & 1}, ${i >> 1}))].x;
#end
  return mix(mix(value_0, value_1, fraction.x), mix(value_2, value_3, fraction.x), fraction.y);
}

// The mean of five samples along the direction in which the grey changes least, by the structure tensor of 4 x 4 samples.
fn smooth_along_structure(scene_frame: SceneFrame, centre: vec2f, step: vec2f) -> f32 {
#for i in 16
  let grey_${i} = sample_fine(scene_frame, centre + step * vec2f(${(i & 3) - 1.5}, ${(i >> 2) - 1.5}));
#end
  // The sum of the squared gradients, as complex numbers. Its argument is twice the gradient's angle.
  var tensor = vec2f();
#for i in 9
#let corner = (i % 3) + 4 * Math.floor(i / 3)
  {
    let diagonals = vec2f(grey_${corner + 5} - grey_${corner}, grey_${corner + 1} - grey_${corner + 4});
    let gradient = vec2f(diagonals.x + diagonals.y, diagonals.x - diagonals.y);
    tensor += multiply_complex(gradient, gradient);
  }
#end
  // The square root of -tensor lies along the structure. Its length vanishes with the tensor, so flat areas stay stable.
  let direction = sqrt(max((length(tensor) + vec2f(-tensor.x, tensor.x)) / (2 * length(tensor) + 1e-4), vec2f()));
  let offset = step * direction * vec2f(1, select(1.0, -1.0, tensor.y > 0));
  var sum = 0.0;
  for (var tap = -2; tap <= 2; tap++) {
    sum += sample_fine(scene_frame, centre + f32(tap) * offset);
  }
  return sum / 5;
}

fn process_pixel(scene_frame: SceneFrame, pixel: vec2i) {
  let settings = scenes[scene_frame.scene].screen.scanner_filter;
  let index = get_beam_index(scene_frame, pixel);
  var fine = blurred[index].xy;
  if settings.streak_weight > 0 {
    fine.x = mix(fine.x, smooth_along_structure(scene_frame, vec2f(pixel), settings.streak_step), settings.streak_weight);
  }
  beams[index] = saturate(fine + settings.enhancement * (fine - blurred[index].zw));
}
