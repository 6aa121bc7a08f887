// The vertical pass of a distance transform, which unpack_window completes. Stores the signed row offset from each
// pixel to the nearest tissue in its column, or NO_TISSUE if there is none within `fill_px`. Ties go upwards.
//
// Fast form: an invocation takes ROWS rows of a column. It holds their tissue as bits, and searches beyond them once.
#include "include/frame.wgsl"
// At most 31.
#option ROWS: number

@group(0) @binding(1) var<storage, read_write> gaps: array<i32>;

// Returns the first row with tissue from `start` to `last` in steps of `step`, or a row that is too far to count.
fn find_tissue_row(x: i32, start: i32, last: i32, step: i32) -> i32 {
  for (var y = start; (last - y) * step >= 0; y += step) {
    if is_tissue(vec2i(x, y)) {
      return y;
    }
  }
  return start + step * NO_TISSUE;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let x = params.window_origin.x + i32(thread.x) - params.fill_px;
  let end = min(params.frame_size, params.window_origin + params.window_size + vec2i(params.fill_px, 0));
  let top = max(params.window_origin.y, 0) + i32(group.y) * ${ROWS};
  let bottom = min(top + ${ROWS}, end.y);
  if x < 0 || x >= end.x || top >= bottom {
    return;
  }
  var tissue_bits = 0u;
  for (var y = top; y < bottom; y++) {
    tissue_bits |= u32(is_tissue(vec2i(x, y))) << u32(y - top);
  }
  var above = find_tissue_row(x, top - 1, max(top - params.fill_px, 0), -1);
  let below_run = find_tissue_row(x, bottom, min(bottom + params.fill_px, params.frame_size.y) - 1, 1);
  for (var y = top; y < bottom; y++) {
    let later_bits = tissue_bits >> u32(y - top);
    let below = select(below_run, y + i32(firstTrailingBit(later_bits)), later_bits != 0);
    above = select(above, y, below == y);
    let gap = select(below - y, above - y, y - above <= below - y);
    gaps[get_gap_index(vec2i(x, y))] = select(gap, NO_TISSUE, abs(gap) > params.fill_px);
  }
}
