// Delay-multiply-and-sum of analytic samples. With r_i = x_i / sqrt(|x_i|):
//   value = 2 / (N - 1) * sum over i < j of r_i r_j = ((sum of r_i)^2 - sum of r_i^2) / (N - 1)
// Unlike the signed square root of RF in delay_multiply_sum.wgsl, r_i has no odd harmonics, whose products also fall
// at twice the centre frequency and widen the main lobe.

var<private> roots: vec2f;
var<private> squares: vec2f;

fn start_sums(count: u32) {}

fn accumulate_sample(sample: vec2f) {
  let root = sample * inverseSqrt(max(compute_magnitude(sample), MIN_SCALE));
  roots += root;
  squares += multiply_complex(root, root);
}

fn finish_sums(count: u32) -> vec2f {
  return (multiply_complex(roots, roots) - squares) / f32(max(count, 2) - 1);
}
