// Filtered delay-multiply-and-sum (Matrone et al., 2015). For the delayed RF signals s_i(t):
//   y(t) = sum over i < j of sign(s_i s_j) * sqrt(|s_i s_j|)
// and the result is the analytic signal of y's band around twice the centre frequency.
//
// Fast form: with r_i = sign(s_i) * sqrt(|s_i|), y = ((sum of r_i)^2 - sum of |s_i|) / 2, which is linear in N. RF is
// s_i = Re(x_i exp(i phase)), so that band is y's second Fourier coefficient over `phase`. y has the period pi, which 8
// phases sample. Unlike a filter along image columns, this is independent of the beam's direction and the pixel size.

// The second harmonic of |cos| has the amplitude 4 / (3 pi).
const COHERENT_GAIN = 0.424413182;
// The first four phases. The other four are a quarter period later, which negates their second harmonic.
const PHASES = radians(vec4f(0, 22.5, 45, 67.5));

var<private> early_roots: vec4f;
var<private> late_roots: vec4f;
// The sum of |s_i| at the early phases, minus that at the late ones.
var<private> magnitudes: vec4f;

fn start_sums(count: u32) {}

fn compute_signed_roots(rf: vec4f) -> vec4f {
  let roots = sqrt(abs(rf));
  return select(roots, -roots, rf < vec4f());
}

fn accumulate_sample(sample: vec2f) {
  let early_rf = sample.x * cos(PHASES) - sample.y * sin(PHASES);
  let late_rf = -sample.y * cos(PHASES) - sample.x * sin(PHASES);
  early_roots += compute_signed_roots(early_rf);
  late_roots += compute_signed_roots(late_rf);
  magnitudes += abs(early_rf) - abs(late_rf);
}

fn finish_sums(count: u32) -> vec2f {
  let products = (early_roots * early_roots - late_roots * late_roots - magnitudes) / 2;
  let harmonic = products * mat2x4f(cos(2 * PHASES), -sin(2 * PHASES)) / 4;
  // N equal samples give N times their magnitude, as in delay-and-sum.
  return select(vec2f(), harmonic * 2 / (COHERENT_GAIN * f32(max(count, 2) - 1)), count > 1);
}
