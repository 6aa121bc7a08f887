// One segment of a Doppler ensemble. The including shader's Params must have `points` and `frames`.
#include "../../include/params.wgsl"
#include "analytic.wgsl"

// [frame][point].
@group(0) @binding(2) var<storage> ensemble: array<vec2f>;
// The result of find_ensemble_peak.wgsl. Dividing by it prevents overflow and underflow in products of samples.
@group(0) @binding(3) var<storage> peak: f32;

fn load_frame(frame: u32, point: u32) -> vec2f {
  return ensemble[frame * params.points + point];
}
