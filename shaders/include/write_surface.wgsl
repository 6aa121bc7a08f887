// Writes pixels to a surface, without scaling. The including shader's Params must have `destination_rows`. It defines
// `compute_destination_pixel(position) -> vec4f` for a texture, or `compute_destination_bits(position) -> u32` for a
// buffer.
#include "integer.wgsl"
#include "surface.wgsl"
#option DESTINATION: { bits?: number; type: 'u32' | 'i32' | 'f32'; colour?: boolean; textureFormat?: string }

#if DESTINATION.bits
#let BYTES = DESTINATION.bits / 8
#let LOWEST = DESTINATION.type === 'i32' ? -(2 ** (DESTINATION.bits - 1)) : 0
@group(0) @binding(12) var<storage, read_write> destination: array<atomic<u32>>;

fn encode_sample(value: f32) -> u32 {
#if DESTINATION.type === 'f32'
  return bitcast<u32>(value);
#else
  return bitcast<u32>(convert_to_i32(clamp(round(value), ${LOWEST}, ${LOWEST + 2 ** DESTINATION.bits - 1})));
#end
}

// Each invocation writes one word of the run from `start` to column `end` (exclusive). Rows need not be word-aligned,
// so the first and last words may be shared with other rows or with the caller's data, and are updated atomically.
fn write_run(start: vec2i, end: i32, thread: u32) {
  let first_byte = get_byte_offset(params.destination_rows, start, ${BYTES});
  let first_x = start.x + (i32(4 * thread) - i32(first_byte % 4)) / ${BYTES};
  var word = 0u;
  var written = 0u;
  for (var x = max(first_x, start.x); x < min(first_x + ${4 / BYTES}, end); x++) {
    let shift = u32(x - first_x) * ${DESTINATION.bits};
    word |= (compute_destination_bits(vec2i(x, start.y)) & ${2 ** DESTINATION.bits - 1}u) << shift;
    written |= ${2 ** DESTINATION.bits - 1}u << shift;
  }
  let index = first_byte / 4 + thread;
  if written == 0xffffffff {
    atomicStore(&destination[index], word);
  } else if written != 0 {
    atomicAnd(&destination[index], ~written);
    atomicOr(&destination[index], word);
  }
}
#else
@group(0) @binding(13) var destination_texture: texture_storage_2d<${DESTINATION.textureFormat}, write>;

fn write_run(start: vec2i, end: i32, thread: u32) {
  let position = start + vec2i(i32(thread), 0);
  if position.x < end {
    let pixel = compute_destination_pixel(position);
    textureStore(destination_texture, position, vec4<${DESTINATION.type}>(${DESTINATION.type === 'f32' ? 'pixel' : 'round(pixel)'}));
  }
}
#end
