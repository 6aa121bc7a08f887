// Log-compresses an envelope that is sampled on scan columns, and interpolates it bilinearly to square pixels. The
// frames are stacked vertically in the destination.
#include "../include/params.wgsl"
#include "../include/write_surface.wgsl"
// True if the columns radiate from an apex, and false if they are parallel.
#option FAN: boolean
#option THREADS: number

struct Params {
  // The image's width and height, and its first pixel's (x, z).
  size: vec2u,
  origin: vec2f,
  // The fan's apex, or the first parallel column's first point; and the columns' common direction.
  anchor: vec2f,
  direction: vec2f,
  // Column and row are (coordinate - start) / step. Coordinates are (angle, radius) in a fan, else (x, distance).
  start: vec2f,
  step: vec2f,
  // The envelope's columns and rows.
  grid: vec2u,
  pixel_mm: f32,
  // Grey is log(floor + ratio * envelope / white) / log(floor + ratio). floor = 1 approaches black smoothly; floor = 0
  // clips.
  ratio: f32,
  floor: f32,
  // The destination's samples for black and white.
  range: vec2f,
  destination_rows: vec3i,
}

@group(0) @binding(2) var<storage> envelope: array<f32>;
@group(0) @binding(3) var<storage> peaks: array<f32>;
// The envelope value that maps to white, or 0 to use each frame's peak.
@group(0) @binding(4) var<storage> fixed_white: f32;

fn load_compressed(frame: u32, pixel: vec2u) -> f32 {
  let white = max(select(fixed_white, peaks[frame], fixed_white == 0), 1e-36);
  let value = envelope[(frame * params.grid.x + pixel.x) * params.grid.y + pixel.y];
  return saturate(log2(max(params.floor + params.ratio * min(value / white, 1), 1)) / log2(params.floor + params.ratio));
}

fn compute_destination_pixel(pixel: vec2i) -> vec4f {
  let frame = u32(pixel.y) / params.size.y;
  let offset = params.origin + vec2f(vec2u(pixel) % params.size) * params.pixel_mm - params.anchor;
#if FAN
  let coordinates = vec2f(atan2(offset.x, offset.y + 1e-9), length(offset));
#else
  let distance = offset.y / params.direction.y;
  let coordinates = vec2f(offset.x - distance * params.direction.x, distance);
#end
  let position = (coordinates - params.start) / params.step;
  let last = vec2f(params.grid - 1);

  var value = 0.0;
  // The scan extends half a step beyond its outermost samples.
  if all(abs(position - last / 2) <= last / 2 + 0.5) {
    let inside = clamp(position, vec2f(), last);
    let low = vec2u(inside);
    let high = min(low + 1, params.grid - 1);
    let near = mix(load_compressed(frame, low), load_compressed(frame, vec2u(high.x, low.y)), fract(inside.x));
    let far = mix(load_compressed(frame, vec2u(low.x, high.y)), load_compressed(frame, high), fract(inside.x));
    value = mix(near, far, fract(inside.y));
  }
  return vec4f(vec3f(mix(params.range.x, params.range.y, value)), 1);
}

#if DESTINATION.bits
fn compute_destination_bits(pixel: vec2i) -> u32 {
  return encode_sample(compute_destination_pixel(pixel).r);
}
#end

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  write_run(vec2i(0, i32(thread.z * params.size.y + thread.y)), i32(params.size.x), thread.x);
}
