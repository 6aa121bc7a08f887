// Counter-based random numbers: the result depends only on the key, not on the invocation or the order of execution.
// The mixing rounds are PCG4D's (Jarzynski and Olano, 2020).
#include "complex.wgsl"

fn generate_random_bits(key: vec4u) -> vec4u {
  let mixed = mix_components(key * 1664525u + 1013904223u);
  return mix_components(mixed ^ (mixed >> vec4u(16)));
}

fn mix_components(v: vec4u) -> vec4u {
  let x = v.x + v.y * v.w;
  let y = v.y + v.z * x;
  let z = v.z + x * y;
  return vec4u(x, y, z, v.w + y * z);
}

// Uniform in (0, 1), from the top 23 bits, so that f32 holds it exactly.
fn map_to_unit_interval(bits: vec4u) -> vec4f {
  return (vec4f(bits >> vec4u(9)) + 0.5) / 8388608.0;
}

// Two complex Gaussians of mean power 1, as (re, im, re, im).
fn draw_complex_gaussians(bits: vec4u) -> vec4f {
  let u = map_to_unit_interval(bits);
  let radius = sqrt(max(-log(u.xz), vec2f()));
  return radius.xxyy * vec4f(compute_phasor(u.y - 0.5), compute_phasor(u.w - 0.5));
}
