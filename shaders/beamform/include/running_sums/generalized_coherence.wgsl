// The sum weighted by the generalised coherence factor (Li and Li, 2003). With P the N-point DFT of the samples:
//   value = P(0) * (sum over |k| <= BINS of |P(k)|^2) / (N * sum of |x_i|^2)

var<private> sum: vec2f;
// The sum of |x_i|^2 is scale^2 * energy, where `scale` is the largest component so far.
var<private> energy: f32;
var<private> scale = MIN_SCALE;
// Bin 1's phasor at the current sample, and its rotation per sample. Its initial phase does not affect |P(k)|.
var<private> phasor = vec2f(1, 0);
var<private> rotation: vec2f;
#for k in BINS
// The sums of x cos and of x sin for bin k + 1. |P(k)|^2 + |P(-k)|^2 is twice the sum of their squares.
var<private> bin_${k}: vec4f;
#end

fn start_sums(count: u32) {
  rotation = compute_phasor(1 / f32(max(count, 1)));
}

fn accumulate_sample(sample: vec2f) {
  let new_scale = max(scale, max(abs(sample.x), abs(sample.y)));
  let scaled = vec3f(sample, scale) * (1 / new_scale);
  energy = energy * scaled.z * scaled.z + dot(scaled.xy, scaled.xy);
  scale = new_scale;
  sum += sample;
  let phasor_0 = phasor;
#for k in BINS
  bin_${k} += sample.xyxy * phasor_${k}.xxyy;
  let phasor_${k + 1} = multiply_complex(phasor_${k}, phasor);
#end
  phasor = multiply_complex(phasor, rotation);
}

fn finish_sums(count: u32) -> vec2f {
  var low_energy = dot(sum / scale, sum / scale);
#for k in BINS
  low_energy += 2 * dot(bin_${k} / scale, bin_${k} / scale);
#end
  // If N <= 2 * BINS, the bins cover the whole spectrum, some of them twice.
  return sum * saturate(low_energy / max(f32(count) * energy, 1e-12));
}
