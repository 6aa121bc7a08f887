// Arithmetic on the samples of analytic signals.
#include "../../include/complex.wgsl"

// The smallest divisor by which samples are normalized.
const MIN_SCALE = 1e-36;

// Returns a * conj(b).
fn multiply_conjugate(a: vec2f, b: vec2f) -> vec2f {
  return multiply_complex(a, vec2f(b.x, -b.y));
}

// Normalizing by the larger component prevents f32 overflow and underflow in the squares.
fn compute_magnitude(value: vec2f) -> f32 {
  let scale = max(max(abs(value.x), abs(value.y)), MIN_SCALE);
  return scale * length(value / scale);
}
