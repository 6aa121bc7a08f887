// Writes a filtered window's core to the destination: mix(source, filtered, blend) * gain + offset. Holes are not
// blended.
#include "include/frame.wgsl"
#include "include/levels.wgsl"
#include "../include/write_surface.wgsl"

@group(0) @binding(1) var<storage> window: array<f32>;

fn is_filtered(position: vec2i) -> bool {
  return levels.blend > 0 && is_tissue(position);
}

// Only the brightness changes, so a colour keeps its hue and alpha.
fn compute_destination_pixel(position: vec2i) -> vec4f {
  let pixel = load_source_pixel(position);
  let before = compute_brightness(pixel);
  var after = before;
  if is_filtered(position) {
    let from_origin = position - params.window_origin;
    let grey = window[from_origin.y * params.window_size.x + from_origin.x];
    after = mix(before, convert_to_sample(grey, levels.envelope_gain), levels.blend);
  }
#if SOURCE.colour && DESTINATION.colour
  let colour = pixel.rgb + (after - before);
#else
  let colour = vec3f(after);
#end
  return vec4f(colour * levels.gain + levels.offset, pixel.a);
}

#if DESTINATION.bits
fn compute_destination_bits(position: vec2i) -> u32 {
#if SOURCE.bits === 32 && DESTINATION.bits === 32
  // Arithmetic may alter a NaN, a subnormal or the sign of zero.
  if !is_filtered(position) && levels.gain == 1 && levels.offset == 0 {
    return load_source_bits(position);
  }
#end
  return encode_sample(compute_destination_pixel(position).r);
}
#end

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  write_run(params.core_start + vec2i(0, i32(group.y)), params.core_end.x, thread.x);
}
