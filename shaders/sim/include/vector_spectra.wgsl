// Declarations that the vector forms of echo stages 2 and 3 share. A batch is one cluster, and a dispatch is one pass over
// PASS_LENGTH of its scatterers or frequencies. The layout of the spectra is
//   [frequency][tile][row / 8][column / LANES][row % 8][real, imaginary][column % LANES]
// which is the order of sum_pairs_vector.wgsl's workgroups, so that the CPU prefetches the sums that they resume.
#include "../../include/vector.wgsl"
#include "../../include/params.wgsl"
#include "cluster.wgsl"
#option PASS_LENGTH: number
// The vec4s of one frequency.
#option FREQUENCY_STRIDE: number

struct Params {
  // As in pair_spectra.wgsl.
  elements: u32,
  first_sample: i32,
  samples: i32,
  // As in tabulate_phasors.wgsl.
  frequency_capacity: u32,
  pass_index: u32,
  // Always 0, which the compiler cannot know.
  zero: u32,
}

@group(0) @binding(5) var<storage> tiles: array<PairTile>;

// Returns the index of the first vec4 of the vector of real parts that contains the pair (row, column).
fn get_spectrum_index(frequency: u32, tile: u32, row: u32, column: u32) -> u32 {
  return bound_index(frequency * ${FREQUENCY_STRIDE} + ${LANES / 2} * (8 * ((2 * tile + row / 8) * ${16 / LANES} + column / ${LANES}) + row % 8) + params.zero);
}
