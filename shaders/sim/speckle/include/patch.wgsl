#include "../../../include/complex.wgsl"
#include "../../include/constants.wgsl"

// An ellipse or rectangle, displaced by a sine wave. Patches model inclusions, tissue layers and shadows.
struct Patch {
  centre: vec2f,
  // The cosine and sine of its rotation.
  axis: vec2f,
  radii: vec2f,
  is_rectangle: u32,
  edge_width: f32,
  // The sine wave's (amplitude in pixels, radians per pixel, phase).
  wave: vec3f,
  // Inside the patch, amplitude = underlying_gain * (the amplitude of earlier patches) + added_amplitude.
  underlying_gain: f32,
  added_amplitude: f32,
  // From 0 to 1: the weight of the phantom's texture in `added_amplitude`.
  texture: f32,
  // The minimum scatterer amplitude on the outline. If positive, the outline is in the interface map.
  outline_amplitude: f32,
  // From 0 to 1: the fraction of the phantom's displacement field (bumps and warp) that applies to the patch.
  deformation_weight: f32,
  // The coherent echo of each pixel of its outline, which is the same in every instance.
  specular_amplitude: f32,
  // From 0 to 1: the opacity that the patch loses in its random gaps.
  gap_depth: f32,
}

fn rotate_to_local(axis: vec2f, offset: vec2f) -> vec2f {
  return vec2f(dot(offset, axis), dot(offset, vec2f(-axis.y, axis.x)));
}

// Returns the signed distance to the outline, negative inside. The approximation is accurate only near the outline.
fn compute_edge_distance(shape: Patch, position: vec2f) -> f32 {
  var local = rotate_to_local(shape.axis, position - shape.centre);
  local.y += shape.wave.x * compute_phasor((shape.wave.y * local.x + shape.wave.z) / TWO_PI).y;
  let edge_offset = abs(local) - shape.radii;
  let scaled = (abs(local) + 1e-3) / shape.radii;
  let radius = length(scaled);
  return select((radius - 1) * radius / length(scaled / shape.radii), max(edge_offset.x, edge_offset.y), shape.is_rectangle != 0);
}
