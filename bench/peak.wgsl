// The adapter's f32 arithmetic peak: 16 independent chains of fused multiply-adds, interleaved to hide their latency.
@group(0) @binding(1) var<storage, read_write> values: array<vec4f>;

const ITERATIONS = 1024;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) thread: vec3u) {
  let seed = values[thread.x];
  var chains = mat4x4f(seed + vec4f(1, 2, 3, 4), seed + vec4f(5, 6, 7, 8), seed + vec4f(9, 10, 11, 12), seed + vec4f(13, 14, 15, 16));
  for (var iteration = 0; iteration < ITERATIONS; iteration++) {
    // Eight steps per iteration measured fastest: fewer are limited by loop overhead, and more by instruction fetch.
    chains = apply_fma_4(apply_fma_4(chains, seed.xxxx, seed.yyyy), seed.xxxx, seed.yyyy);
  }
  // `seed` is 0 at run time, so the buffer stays 0 for the next run, yet the compiler cannot remove the loop.
  values[thread.x] = chains * seed;
}

fn apply_fma(v: mat4x4f, k: vec4f, m: vec4f) -> mat4x4f {
  return mat4x4f(fma(v[0], k, m), fma(v[1], k, m), fma(v[2], k, m), fma(v[3], k, m));
}

fn apply_fma_4(v: mat4x4f, k: vec4f, m: vec4f) -> mat4x4f {
  return apply_fma(apply_fma(apply_fma(apply_fma(v, k, m), k, m), k, m), k, m);
}
