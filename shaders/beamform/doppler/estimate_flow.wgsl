// The autocorrelation estimator. For the averaged autocorrelations R(1) and R(0):
//   velocity = nyquist_velocity * arg R(1) / pi * f0 / f,  power = R(0) in decibels,  coherence = |R(1)| / R(0)
// The echo's mean frequency f is the centre frequency f0 times the carrier correlation's phase in quarter turns.
// The layout changes from [column][row] to [row][column].
#include "../../include/params.wgsl"
#option THREADS: number

struct Params {
  rows: u32,
  columns: u32,
  nyquist_velocity: f32,
}

@group(0) @binding(1) var<storage, read_write> velocity: array<f32>;
@group(0) @binding(2) var<storage, read_write> power_db: array<f32>;
@group(0) @binding(3) var<storage, read_write> coherence: array<f32>;
// Relative to the square of `peak`.
@group(0) @binding(4) var<storage> correlations: array<vec3f>;
@group(0) @binding(5) var<storage> peak: f32;
@group(0) @binding(6) var<storage> carrier_correlations: array<vec3f>;

// 110 dB below the peak. A weaker signal may be only the rounding error of the wall filter.
const MIN_POWER = 1e-11;
const PI = 3.141592654;
const DB_PER_OCTAVE = 3.010299957;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x < params.rows {
    let correlation = correlations[thread.y * params.rows + thread.x];
    let power = max(correlation.z, MIN_POWER);
    let lag_one = correlation.xy / power;
    let has_signal = power > MIN_POWER && length(lag_one) > 1e-6;
    let carrier = carrier_correlations[thread.y * params.rows + thread.x].xy;
    let frequency_ratio = select(1, clamp(1 - atan2(carrier.x, carrier.y) * 2 / PI, 0.5, 1.5), carrier.y > MIN_POWER);
    let index = thread.x * params.columns + thread.y;
    velocity[index] = select(0, params.nyquist_velocity * atan2(lag_one.y, lag_one.x) / (PI * frequency_ratio), has_signal);
    power_db[index] = DB_PER_OCTAVE * (log2(power) + 2 * log2(peak));
    coherence[index] = select(0, min(length(lag_one), 1), has_signal);
  }
}
