// Reads pixels from a surface, without scaling. The including shader's Params must have `source_rows`.
#include "finite.wgsl"
#include "surface.wgsl"
#option SOURCE: { bits?: number; type: 'u32' | 'i32' | 'f32'; colour?: boolean }

#if SOURCE.bits
@group(0) @binding(10) var<storage> source: array<u32>;

fn load_source_bits(position: vec2i) -> u32 {
  let byte = get_byte_offset(params.source_rows, position, ${SOURCE.bits / 8});
#if SOURCE.bits === 32
  return source[byte / 4];
#else
  return bitcast<u32>(extractBits(bitcast<${SOURCE.type}>(source[byte / 4]), byte % 4 * 8, ${SOURCE.bits}));
#end
}

fn load_source_pixel(position: vec2i) -> vec4f {
  return vec4f(vec3f(f32(bitcast<${SOURCE.type}>(load_source_bits(position)))), 1);
}
#else
@group(0) @binding(11) var source_texture: texture_2d<${SOURCE.type}>;

fn load_source_pixel(position: vec2i) -> vec4f {
  return vec4f(textureLoad(source_texture, position, 0)).${SOURCE.colour ? 'rgba' : 'rrra'};
}
#end

fn compute_brightness(pixel: vec4f) -> f32 {
#if SOURCE.colour
  return dot(pixel.rgb, vec3f(0.299, 0.587, 0.114));
#else
  return pixel.r;
#end
}

fn is_source_finite(position: vec2i) -> bool {
#if SOURCE.type === 'f32'
  let bits = ${SOURCE.bits ? 'load_source_bits(position)' : 'bitcast<u32>(compute_brightness(load_source_pixel(position)))'};
  return is_finite_bits(bits);
#else
  return true;
#end
}
