// Definitions shared by the stages of non-local means (NLM) and its blockwise Bayesian variant (OBNLM). NLM is:
//   output(p) = sum(w(p, d) * image(p + d)) / sum(w(p, d)), over the offsets d in the search window
//   w(p, d) = exp(-distance(p, d) / (patch_px * h)^2)
//   distance(p, d) = sum((image(q) - image(q + d))^2), over the pixels q of the patch around p
// Fast form: for a fixed d, `distance` is a separable box filter of an image of squared differences. It is computed
// with running sums, so its cost does not depend on the patch size.
//
// Terms:
//   offset group   4 vertically adjacent search offsets, processed as one vec4. `g` indexes the 4 of a slot.
//   slot           The 4 offset groups of one workgroup layer (z), and that layer's part of each buffer.
//   line           The row or column along which a running sum moves.
//   segment        The part of a line that one invocation computes, for one slot.
#include "../../include/params.wgsl"
#option THREADS: number

struct Params {
  // The size of the image. Its padded copy has `margin` more pixels on each side.
  size: vec2i,
  margin: i32,
  patch_radius: i32,
  search_radius: i32,
  // Patches are centred on every `stride`th pixel. `centres` is their count along each axis.
  stride: i32,
  centres: vec2i,
  // The index of the first offset group of slot 0 in this dispatch.
  first_group: i32,
  // w = 2 ^ (exponent_scale * distance).
  exponent_scale: f32,
  lines: i32,
  // The number of sums per line, their spacing in pixels, and their number per segment.
  results: i32,
  result_stride: i32,
  segment_length: i32,
}

// One value for each of a slot's 16 offsets: [offset group][offset].
alias OffsetValues = mat4x4f;

var<private> slot: i32;
// For each offset: its index difference in the padded image, and 1 if it is in the search window or else 0.
var<private> index_deltas: array<vec4i, 4>;
var<private> is_in_window: OffsetValues;

fn get_padded_index(x: i32, y: i32) -> i32 {
  return (y + params.margin) * (params.size.x + 2 * params.margin) + x + params.margin;
}

// Gathers the 4 elements of `array` at `index` plus each offset of one offset group.
#let gatherOffsets = (array: string, index: string, g: number) => `vec4f(${[0, 1, 2, 3].map((k) => `${array}[${index} + index_deltas[${g}][${k}]]`).join(', ')})`

fn choose_offsets(layer: u32) {
  slot = i32(layer);
  let radius = params.search_radius;
  let side = 2 * radius + 1;
#for g in 4
  let number_${g} = params.first_group + 4 * slot + ${g};
  // Offset groups beyond the search window have no weight. Their rows are clamped, so that loads stay in bounds.
  let dy_${g} = min(number_${g} / side, (side - 1) / 4) * 4 - radius + vec4i(0, 1, 2, 3);
  index_deltas[${g}] = dy_${g} * (params.size.x + 2 * params.margin) + number_${g} % side - radius;
  is_in_window[${g}] = vec4f(number_${g} / side * 4 + vec4i(0, 1, 2, 3) < vec4i(side));
#end
}

fn compute_weights(distances: vec4f, offset_group: i32) -> vec4f {
  return is_in_window[offset_group] * exp2(max(params.exponent_scale * max(distances, vec4f()), vec4f(-100)));
}
