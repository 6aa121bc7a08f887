// NLM and OBNLM, stage 1 (terms in include/offsets.wgsl). For each search offset d, with v over a patch's height:
//   column_sums(x, y, d) = sum((image(x, y + v) - image((x, y + v) + d))^2)
// Fast form: a running sum along each column.
#include "include/running_box.wgsl"
// Divides each squared difference by the shifted value, which gives OBNLM's Pearson distance.
#option PEARSON: boolean

// [slot][row of centres][column, from a patch radius left of the image].
@group(0) @binding(1) var<storage, read_write> column_sums: array<OffsetValues>;
@group(0) @binding(2) var<storage> padded: array<f32>;

// The shifted pixels at the entering and the leaving end of the box.
var<private> shifted_pixels: array<OffsetValues, 2>;

fn start_line(column: i32, y: i32, row: i32) {
  let index = get_padded_index(column - params.patch_radius, y);
  shifted_pixels[ENTERING] = ${loadInitialRows('index')};
  shifted_pixels[LEAVING] = shifted_pixels[ENTERING];
}

fn compute_term(column: i32, y: i32, end: i32) -> OffsetValues {
  let index = get_padded_index(column - params.patch_radius, y);
  let unshifted = padded[index];
  shifted_pixels[end] = ${advanceRow('shifted_pixels[end]', 'index')};
  var terms: OffsetValues;
#for g in 4
  let shifted_${g} = shifted_pixels[end][${g}];
  terms[${g}] = (unshifted - shifted_${g}) * (unshifted - shifted_${g})${PEARSON ? ` / shifted_${g}` : ''};
#end
  return terms;
}

fn emit_sum(column: i32, row: i32, sum: OffsetValues) {
  column_sums[(slot * params.centres.y + row) * params.lines + column] = sum;
}
