// Stage 3: the lateral PSF convolution, envelope detection, compounding and log compression. It writes this instance's
// grey, and the expected grey over all instances. Training on pairs of instances converges to that expectation, so it
// is an equivalent target with much less variance.
#include "include/field.wgsl"
#include "include/mottle.wgsl"
#include "include/pixel_loop.wgsl"

// The expectation is a 16-node quadrature over the speckle distribution. LOG_POWERS is the mean log power in each of 16
// equiprobable intervals of the exponential distribution. Each node also has a phase relative to the coherent echo, and
// a normal quantile of the clumping (CLUMPS); both are permuted to decorrelate them from the power.
#let LOG_POWERS = [-3.757, -2.337, -1.779, -1.402, -1.11, -0.866, -0.652, -0.459, -0.278, -0.105, 0.066, 0.238, 0.419, 0.62, 0.866, 1.299]
#let CLUMPS = [0.16, -0.5, 1.68, -0.92, -0.16, 0.5, -1.68, 0.92, 0.92, -1.68, 0.5, -0.16, -0.92, 1.68, -0.5, 0.16]
#let getCosine = (node: number) => Math.cos((Math.PI * ([1, 7, 3, 5][node % 4] as number)) / 8)
// For the mean power of L = 1, 2 and 3 looks, the nodes are scaled and shifted to its logarithm's deviation,
// sqrt(trigamma(L)), and mean, digamma(L) - ln L.
const NODE_SCALES = vec3f(1, 0.6262, 0.49);
const NODE_SHIFTS = vec3f(0, 0.0911, 0.107);

@group(0) @binding(2) var<storage, read_write> beams: array<vec2f>;
@group(0) @binding(3) var<storage> spread: array<vec2f>;

fn get_covered_area(scene_frame: SceneFrame) -> vec2i {
  return select(vec2i(), scenes[scene_frame.scene].extent, scene_frame.frame == 0);
}

fn compress_power(scene: u32, power: f32, log_mean_power: f32, gain_db: f32) -> f32 {
  let probe = &scenes[scene].probe;
  var log_power = log2(power + 1e-20);
  if probe.speckle < 1 {
    // Averaging removes one look's long tail of low powers. This Box-Cox transform makes the power nearly normal.
    let exponent = 0.28 * (1 - probe.speckle);
    let deviation = (exp2(exponent * (log_power - log_mean_power)) - 1) / (0.693147181 * exponent);
    log_power = log_mean_power + probe.speckle * deviation;
  }
  var grey = saturate(probe.tissue_grey + (3.010299957 * log_power + gain_db) / probe.range_db);
  if probe.gamma != 1 {
    grey = pow(max(grey, 1e-9), probe.gamma);
  }
  return mix(grey, smoothstep(0, 1, grey), probe.s_curve);
}

// Its mean is 0 dB, so it does not change the expected grey.
fn sample_coarse_speckle_db(scene: u32, position: vec2f) -> f32 {
  let layers = &scenes[scene].probe.coarse_speckle;
  if layers[0].gain_db == 0 && layers[1].gain_db == 0 {
    return 0;
  }
  let coverage = saturate(0.5 + sample_fields(scene, WARP_STREAM, scenes[scene].phantom.warp_lattice, position / 2).w);
  var gain_db = 0.0;
  for (var index = 0u; index < 2; index++) {
    gain_db += sample_mottle_db(scene, COARSE_SPECKLE_STREAM + index, layers[index], position, coverage);
  }
  return gain_db;
}

struct LateralSums {
  // (mean power, coherent echo).
  mean: vec2f,
  echoes: array<vec2f, FRAME_COUNT>,
}

// The lateral sums of one look. A steered look sums along a slope, and interpolates between rows.
fn sum_lateral(scene_frame: SceneFrame, look: u32, pixel: vec2i) -> LateralSums {
  let probe = &scenes[scene_frame.scene].probe;
  let radius = probe.lateral.radius;
  let peak = probe.lateral.taps[0];
  let slope = probe.steering * (f32(look) - f32(probe.look_count - 1) / 2);
  let last_row = scenes[scene_frame.scene].extent.y - 1;
  let row_stride = get_row_stride(scene_frame.scene);
  let mean_start = get_mean_plane_start(scene_frame);
#for frame in FRAMES
  let start_${frame} = get_echo_plane_start(scene_frame, look) + ${frame} * params.slot_length;
#end
  var sums = LateralSums();
  for (var distance = -radius; distance <= radius; distance++) {
    let tap = probe.lateral.taps[abs(distance)];
    let row = clamp(f32(pixel.y) + slope * f32(distance), 0, f32(last_row));
    let fraction = fract(row);
    // Restores the power that interpolating two partly correlated echoes loses.
    let echo_tap = tap * inverseSqrt(1 - 2 * fraction * (1 - fraction) * (1 - probe.row_correlation));
    for (var next = 0; next <= i32(slope != 0); next++) {
      let offset = min(i32(row) + next, last_row) * row_stride + pixel.x + radius + distance;
      let weight = select(fraction, 1 - fraction, next == 0);
      sums.mean += weight * compute_mean_weights(tap, peak) * spread[mean_start + offset];
#for frame in FRAMES
      sums.echoes[${frame}] += weight * echo_tap * spread[start_${frame} + offset];
#end
    }
  }
  return sums;
}

fn process_pixel(scene_frame: SceneFrame, pixel: vec2i) {
  let probe = &scenes[scene_frame.scene].probe;
  let noise_power = probe.noise_floor * probe.noise_floor + probe.white_noise * probe.white_noise;
  let coarse_db = sample_coarse_speckle_db(scene_frame.scene, vec2f(pixel));
  // The means over the looks of (scatterers' mean power, coherent power), and of each frame's (detected power, grey).
  var means = vec2f();
  var detected = array<vec2f, FRAME_COUNT>();
  for (var look = 0u; look < probe.look_count; look++) {
    let sums = sum_lateral(scene_frame, look, pixel);
    let powers = vec2f(sums.mean.x, sums.mean.y * sums.mean.y);
    means += powers / f32(probe.look_count);
    for (var frame = 0u; frame < FRAME_COUNT; frame++) {
      let noise = draw_complex_gaussians(draw_bits(scene_frame.scene, WHITE_NOISE_STREAM, frame, look, pixel)).xy;
      let echo = sums.echoes[frame] + vec2f(sums.mean.y, 0) + probe.white_noise * noise;
      let rf = multiply_complex(echo, compute_phasor(probe.carrier * f32(pixel.y) / TWO_PI)).x;
      // Rectification lowers the mean level of any signal by 6 dB, which the factor 4 compensates.
      let power = select(dot(echo, echo), 4 * rf * rf, probe.carrier != 0);
      let grey = compress_power(scene_frame.scene, power, log2(powers.y + powers.x + noise_power + 1e-20), coarse_db);
      detected[frame] += vec2f(power, grey) / f32(probe.look_count);
    }
  }
  let log_mean_power = log2(means.x + means.y + noise_power + 1e-20);
  let compounded_count = select(probe.look_count, 1, probe.has_persistence != 0);

  let node_scale = NODE_SCALES[compounded_count - 1];
  let node_shift = NODE_SHIFTS[compounded_count - 1];
  var total = 0.0;
#for node in 16
  {
    let local = means.x * exp(probe.clumping * (${CLUMPS[node]} - probe.clumping / 2)) + noise_power;
    let power = local * exp(node_shift + node_scale * ${LOG_POWERS[node]});
    let cross_term = ${2 * getCosine(node)} * sqrt(means.y * power / f32(compounded_count));
    total += compress_power(scene_frame.scene, means.y + cross_term + power, log_mean_power, 0);
  }
#end
  for (var frame = 0u; frame < FRAME_COUNT; frame++) {
    let grey = select(detected[frame].y, compress_power(scene_frame.scene, detected[frame].x, log_mean_power, coarse_db), compounded_count > 1);
    beams[get_beam_index(get_scene_frame(scene_frame.index + frame), pixel)] = vec2f(grey, total / 16);
  }
}
