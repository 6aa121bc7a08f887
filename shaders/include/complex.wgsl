fn multiply_complex(a: vec2f, b: vec2f) -> vec2f {
  return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// The real parts and the imaginary parts of exp(2 pi i cycles), accurate to about 1e-6. WGSL guarantees only 5e-4 for its
// built-in sine, and no accuracy for large arguments. Polynomials give the sine and cosine of half the angle, and the
// double-angle formulas give the result.
fn compute_phasors(cycles: vec4f) -> mat2x4f {
  let x = 3.141592654 * (cycles - round(cycles));
  let y = x * x;
  let sine = x * evaluate_quintic(y, array(1, -0.16666667, 8.333333e-3, -1.984127e-4, 2.755732e-6, -2.50521e-8));
  let cosine = evaluate_quintic(y, array(1, -0.5, 4.1666667e-2, -1.3888889e-3, 2.480159e-5, -2.708e-7));
  return mat2x4f(1 - 2 * sine * sine, 2 * sine * cosine);
}

fn evaluate_quintic(x: vec4f, c: array<f32, 6>) -> vec4f {
  return fma(x, fma(x, fma(x, fma(x, fma(x, vec4f(c[5]), vec4f(c[4])), vec4f(c[3])), vec4f(c[2])), vec4f(c[1])), vec4f(c[0]));
}

fn compute_phasor(cycles: f32) -> vec2f {
  return transpose(compute_phasors(vec4f(cycles)))[0];
}
