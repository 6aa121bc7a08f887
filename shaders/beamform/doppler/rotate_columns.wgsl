// Rounds of the one-sided Jacobi method, in one workgroup. A round makes disjoint pairs of columns orthogonal, and a
// sweep of rounds visits every pair once. The columns of a covariance matrix converge to its eigenvectors, each scaled
// by its eigenvalue.
#include "../../include/params.wgsl"
#include "../include/analytic.wgsl"
// At least half of `frames`.
#option THREADS: number

struct Params {
  frames: u32,
  first_round: u32,
  rounds: u32,
}

// [column][row].
@group(0) @binding(1) var<storage, read_write> covariance: array<vec2f>;

// `left` and `right` are the indices of two columns' first entries.
fn orthogonalize_columns(left: u32, right: u32) {
  var squares = vec2f();
  var product = vec2f();
  for (var row = 0u; row < params.frames; row++) {
    let p = covariance[left + row];
    let q = covariance[right + row];
    squares += vec2f(dot(p, p), dot(q, q));
    product += multiply_conjugate(q, p);
  }
  let magnitude = compute_magnitude(product);
  if magnitude > max(1e-7 * sqrt(squares.x) * sqrt(squares.y), 1e-30) {
    let difference = squares.y - squares.x;
    let tangent = select(2f, -2f, difference < 0) * magnitude / (abs(difference) + compute_magnitude(vec2f(difference, 2 * magnitude)));
    let cosine = inverseSqrt(1 + tangent * tangent);
    let phase = product / magnitude;
    for (var row = 0u; row < params.frames; row++) {
      let p = covariance[left + row];
      let q = multiply_conjugate(covariance[right + row], phase);
      covariance[left + row] = cosine * (p - tangent * q);
      covariance[right + row] = cosine * (q + tangent * p);
    }
  }
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(local_invocation_index) pair: u32) {
  // A round-robin schedule: the columns below `period` rotate, and column `period`, if it exists, stays in pair 0.
  let period = (params.frames - 1) | 1;
  for (var round = params.first_round; round < params.first_round + params.rounds; round++) {
    let right = select((round + period - pair) % period, period, pair == 0);
    if 2 * pair < period && right < params.frames {
      orthogonalize_columns((round + pair) % period * params.frames, right * params.frames);
    }
    storageBarrier();
  }
}
