// Terms of the echo simulation:
//   pair     a transmit element and a receive element
//   trace    a pair's echo over time; every transmit is a weighted sum of delayed traces
//   block    16 consecutive elements
//   tile     the 16 x 16 pairs of two blocks
//   cluster  scatterers in one small grid cell
//   window   a time interval that contains a cluster's echoes at one pair; a short one needs few frequencies
//   batch    the clusters of one dispatch
struct Cluster {
  first_scatterer: u32,
  // The scatterer count, padded with zero amplitudes to a multiple of 4 or of the subgroup matrix size.
  scatterers: u32,
  // The number of (frequency, scatterer) combinations in the batch's earlier clusters.
  first_response_row: u32,
  // The number of frequencies in the batch's earlier clusters.
  first_frequency: u32,
  frequencies: u32,
  first_mhz: f32,
  step_mhz: f32,
  // The index in `gains` of the pulse spectrum at `first_mhz`.
  first_gain: u32,
  // Half the window's length, in trace samples.
  half_samples: u32,
  // The factor that scales the responses into range when they are stored as f16.
  response_scale: f32,
}

// The travel time between a cluster and an element, in trace samples. A pair's window is centred on the sum of the
// `centre` values of its two elements.
struct OneWayDelay {
  centre: i32,
  // The minimum `centre` in this element's block.
  block_min_centre: i32,
}

// By reciprocity, the pairs (a, b) and (b, a) have the same trace, so only tiles with first_row <= first_column exist.
struct PairTile {
  first_row: u32,
  first_column: u32,
}

@group(0) @binding(3) var<storage> clusters: array<Cluster>;
@group(0) @binding(4) var<storage> delays: array<OneWayDelay>;

// Returns the index of scatterer 0's response. The layout is [cluster][frequency][block][scatterer][element % 16].
fn get_response_index(cluster: Cluster, frequency: u32, element: u32) -> u32 {
  let first = (cluster.first_response_row + frequency * cluster.scatterers) * params.elements;
  return first + element / 16 * 16 * cluster.scatterers + element % 16;
}
