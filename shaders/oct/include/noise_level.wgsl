// The ratio of a Rayleigh distribution's standard deviation to its scale sigma: sqrt(2 - pi / 2).
const DEVIATION_PER_SIGMA = sqrt(2.0 - radians(90.0));

// Estimates of one frame's sigma, in grey levels.
struct NoiseLevel {
  // `mean` if fallback_reason is 0, and otherwise `closed_form`.
  sigma: f32,
  closed_form: f32,
  combiner: f32,
  // 0: none. 1: sigma is outside the trained range. 2: `mean` and `closed_form` disagree, so the noise is not Rayleigh.
  fallback_reason: u32,
  members: vec3f,
  mean: f32,
}
