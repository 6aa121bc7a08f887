// Declarations that echo stages 2 and 3 share. The layout of the spectra is [cluster][tile][pair / 8][frequency][pair %
// 8].
#include "../../include/params.wgsl"
#include "../../include/complex.wgsl"
#include "cluster.wgsl"

struct Params {
  // The element count, padded to a multiple of 16.
  elements: u32,
  // The index of each trace's first sample, where sample 0 is the time at which the element transmits.
  first_sample: i32,
  samples: i32,
  sample_us: f32,
}

@group(0) @binding(5) var<storage> tiles: array<PairTile>;

// Whether any of the cluster's echoes reach the tile before recording ends.
fn is_in_receive_range(cluster: u32, tile: PairTile) -> bool {
  let first_delay = cluster * params.elements;
  let centre = delays[first_delay + tile.first_row].block_min_centre + delays[first_delay + tile.first_column].block_min_centre;
  return centre - i32(clusters[cluster].half_samples) < params.first_sample + params.samples;
}

// Returns the index of a vec4f, which holds two pairs.
fn get_spectrum_index(cluster: Cluster, tile: u32, pair: u32, frequency: u32) -> u32 {
  let first = cluster.first_frequency * arrayLength(&tiles) * 32;
  return (first + (tile * 32 + pair / 8) * cluster.frequencies + frequency) * 4 + pair % 8 / 2;
}
