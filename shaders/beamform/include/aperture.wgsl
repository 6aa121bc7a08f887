// The entry point of the beamformers that read a tile of stored delayed samples. The including shader defines
// `combine_aperture(aperture) -> vec2f`, which reduces one point's delayed samples x_0 ... x_(N-1) to its value.
#include "../../include/params.wgsl"
#include "analytic.wgsl"
#option THREADS: number

struct Params {
  rows: u32,
  columns: u32,
  // The tile's first column in `values` and `apertures`.
  first_column: u32,
  // Only minimum_variance reads this.
  diagonal_loading: f32,
  // Only short_lag_coherence reads these two.
  lag_percent: u32,
  kernel_step_rows: u32,
}

// [column][row] of the whole scan.
@group(0) @binding(1) var<storage, read_write> values: array<vec2f>;
// The results of delay_channels.wgsl for the tile, and of find_apertures.wgsl for the whole scan.
@group(0) @binding(2) var<storage> delayed: array<vec2f>;
@group(0) @binding(3) var<storage> apertures: array<vec2u>;

struct Aperture {
  // The index of x_0 in `delayed`.
  first_index: u32,
  count: u32,
  row: u32,
}

// Returns x_element, or 0 past the aperture's end.
fn load_sample(aperture: Aperture, element: u32) -> vec2f {
  let is_inside = element < aperture.count;
  return select(vec2f(), delayed[aperture.first_index + select(0, element, is_inside) * params.columns * params.rows], is_inside);
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  if thread.x < params.rows {
    let point = group.y * params.rows + thread.x;
    let index = params.first_column * params.rows + point;
    let elements = apertures[index];
    let aperture = Aperture(elements.x * params.columns * params.rows + point, elements.y, thread.x);
    values[index] = combine_aperture(aperture);
  }
}
