// The bindings of a frame and its mask, and the position of one window in it.
//
// Terms:
//   window   The f32 tile that a filter runs on.
//   core     The part of a window that is written to the output. The rest is the filter's halo.
//   hole     A pixel that is masked out or not finite. Every other pixel is tissue.
#include "../../include/params.wgsl"
#include "../../include/read_surface.wgsl"
#option MASK: 'buffer' | 'texture' | undefined
#option THREADS: number

struct Params {
  frame_size: vec2i,
  // In frame pixels. A window may overhang the frame.
  window_origin: vec2i,
  window_size: vec2i,
  // The core, in frame pixels. The end is exclusive.
  core_start: vec2i,
  core_end: vec2i,
  source_rows: vec3i,
  mask_rows: vec3i,
  destination_rows: vec3i,
  // The distance to which tissue is mirrored into holes.
  fill_px: i32,
  // The frame's neighbours follow it in the source, each this many rows after the one before.
  neighbour_rows: i32,
}

#if MASK === 'buffer'
@group(0) @binding(8) var<storage> mask: array<u32>;
#end
#if MASK === 'texture'
@group(0) @binding(9) var mask_texture: texture_2d<f32>;
#end

fn is_tissue(position: vec2i) -> bool {
  var tissue = is_source_finite(position);
#if MASK === 'buffer'
  let byte = get_byte_offset(params.mask_rows, position, 1);
  tissue &= extractBits(mask[byte / 4], byte % 4 * 8, 8) != 0;
#end
#if MASK === 'texture'
  tissue &= textureLoad(mask_texture, position, 0).r > 0;
#end
  return tissue;
}

// `gaps` covers the window, and `fill_px` columns on each side of it.
fn get_gap_index(position: vec2i) -> i32 {
  let from_origin = position - params.window_origin;
  return from_origin.y * (params.window_size.x + 2 * params.fill_px) + from_origin.x + params.fill_px;
}

const NO_TISSUE = 0x4000;
