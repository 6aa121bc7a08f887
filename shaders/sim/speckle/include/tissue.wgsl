// Evaluates a phantom at one point.
#include "mottle.wgsl"

// Distributes the nearest wire's echo bilinearly over four pixels.
fn compute_wire_echo(row: WireRow, position: vec2f) -> f32 {
  let offset = position - row.first;
  let nearest = clamp(round(dot(offset, row.spacing) / dot(row.spacing, row.spacing)), 0, row.count - 1);
  let weights = max(1 - abs(offset - nearest * row.spacing), vec2f());
  return row.amplitude * weights.x * weights.y;
}

struct TissueSample {
  // The RMS amplitude of the random scatterers, and the echo of wires and specular outlines.
  amplitude: f32,
  coherent_echo: f32,
  is_on_interface: u32,
}

fn sample_tissue(scene: u32, pixel: vec2f) -> TissueSample {
  let phantom = &scenes[scene].phantom;
  let lateral = (pixel.x - f32(scenes[scene].extent.x) / 2) * phantom.pixel_aspect;
  let bent = vec2f(pixel.x * phantom.pixel_aspect, pixel.y + lateral * (phantom.bend.x + lateral * phantom.bend.y));
  let warp = sample_fields(scene, WARP_STREAM, phantom.warp_lattice, bent);
  let gap = saturate(-0.1 - 1.5 * warp.z);
  let coverage = saturate(0.5 + warp.w);
  var shift = phantom.warp_px * warp.xy;
  for (var index = 0u; index < phantom.bump_count; index++) {
    let bump = phantom.bumps[index];
    let offset = (bent - bump.centre) / bump.radii;
    shift += bump.shift * exp(-min(dot(offset, offset), 30));
  }

  let texture = convert_db(sample_mottle_db(scene, TEXTURE_STREAM, phantom.texture, bent + shift, coverage));
  var amplitude = phantom.background.added_amplitude * mix(1, texture, phantom.background.texture);
  var coherent_echo = 0.0;
  var is_on_interface = false;
  for (var index = 0u; index < phantom.patch_count; index++) {
    let shape = phantom.patches[index];
    let distance = compute_edge_distance(shape, bent + shape.deformation_weight * shift);
    let opacity = 1 - shape.gap_depth * gap;
    let inside = opacity * saturate(0.5 - distance / shape.edge_width);
    let on_outline = opacity * max(1 - abs(distance), 0);
    amplitude = mix(amplitude, shape.underlying_gain * amplitude + shape.added_amplitude * mix(1, texture, shape.texture), inside);
    amplitude = max(amplitude, shape.outline_amplitude * on_outline);
    coherent_echo = coherent_echo * mix(1, min(shape.underlying_gain, 1), inside) + shape.specular_amplitude * on_outline;
    let is_covered = distance < 0 && shape.underlying_gain == 0;
    is_on_interface = (is_on_interface && !is_covered) || (shape.outline_amplitude > 0 && abs(distance) < 0.5);
  }

  // Mottles are displaced by shift / 2; the full displacement would distort them visibly.
  var gain_db = 0.0;
  for (var index = 0u; index < phantom.mottle_count; index++) {
    gain_db += sample_mottle_db(scene, MOTTLE_STREAM + index, phantom.mottles[index], bent + shift / 2, coverage);
  }
  let gain = convert_db(gain_db);
  coherent_echo *= gain;
  for (var index = 0u; index < phantom.wire_row_count; index++) {
    coherent_echo += compute_wire_echo(phantom.wire_rows[index], pixel);
  }
  return TissueSample(amplitude * gain, coherent_echo, u32(is_on_interface));
}
