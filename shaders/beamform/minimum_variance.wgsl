// Minimum variance with subarray averaging and diagonal loading (Synnevåg et al., 2007). The aperture has
// K = N - L + 1 subarrays X_l = (x_l ... x_(l+L-1)) of L = min(LENGTH, N / 2) elements. With `ones` the steering vector:
//   S = sum over l of X_l X_l^H,  R = S + diagonal_loading * trace(S) / L * I
//   w = R^-1 ones / (ones^H R^-1 ones),  value = N * w^H (mean of X_l)
//
// Fast form: with the Cholesky factor R = C C^H, u = C^-1 ones and v = C^-1 (sum of X_l), the value is
// N / K * u^H v / u^H u. For the shift matrix Z, R - Z R Z^H = a a^H + b b^H - c c^H - d d^H. The generalised Schur
// algorithm derives each column of C from these four generators in O(L), and forward substitution consumes it at once.
// So a point takes O(L N) time and O(L) registers, instead of O(L^3) and O(L^2). Entries from index L on are never used.
#include "include/aperture.wgsl"
#option LENGTH: number

// Returns the samples' largest component, or MIN_SCALE. Dividing by it prevents overflow and underflow in their squares.
fn find_scale(aperture: Aperture) -> f32 {
  var largest = vec2f(MIN_SCALE);
  for (var element = 0u; element < aperture.count; element++) {
    largest = max(largest, abs(load_sample(aperture, element)));
  }
  return max(largest.x, largest.y);
}

fn combine_aperture(aperture: Aperture) -> vec2f {
  let scale = find_scale(aperture);
  let count = max(aperture.count, 1);
  let subarray_length = clamp(count / 2, 1, ${LENGTH});
  let subarray_count = count + 1 - subarray_length;

  // `b` slides over the aperture, and ends as the last subarray. `a` becomes the first column of S.
#for i in LENGTH
  var a_${i} = vec2f();
  var b_${i} = vec2f();
#end
  var v_0 = vec2f();
  var trace = 0.0;
  for (var element = 0u; element < subarray_count + ${LENGTH - 1}; element++) {
#for i in LENGTH - 1
    b_${i} = b_${i + 1};
#end
    let sample = load_sample(aperture, element) / scale;
    b_${LENGTH - 1} = sample;
    trace += f32(min(min(element + 1, subarray_length), count - min(element, count))) * dot(sample, sample);
    v_0 += b_0;
#for i in LENGTH
    a_${i} += multiply_conjugate(b_${i}, b_0);
#end
  }

  let loading = max(params.diagonal_loading * trace / f32(subarray_length), 1e-12);
  a_0 = vec2f(sqrt(a_0.x + loading), 0);
  b_0 = vec2f();
  var c_0 = vec2f();
  var d_0 = vec2f();
  var u_0 = vec2f(1, 0);
#for i in LENGTH - 1
  a_${i + 1} *= 1 / a_0.x;
  var c_${i + 1} = a_${i + 1};
  var d_${i + 1} = load_sample(aperture, ${i}) / scale;
  var u_${i + 1} = u_0;
  var v_${i + 1} = v_${i} - d_${i + 1} + b_${i + 1};
#end

  var numerator = vec2f();
  var denominator = 0.0;
  for (var column = 0u; column < subarray_length; column++) {
    // Two Givens rotations zero b_0 and d_0, and a hyperbolic rotation then zeroes c_0. `a` is then the column of C.
    let positive_norm = length(vec3f(a_0.x, b_0));
    let positive = vec3f(a_0.x, b_0) / positive_norm;
    let negative_norm = length(vec4f(c_0, d_0));
    let negative = select(vec4f(1, 0, 0, 0), vec4f(c_0, d_0) / max(negative_norm, 1e-15), negative_norm > 1e-15);
    // In exact arithmetic, a squared pivot is at least the loading.
    let pivot = sqrt(max((positive_norm - negative_norm) * (positive_norm + negative_norm), loading));
    let reflection = negative_norm / positive_norm;
    let contraction = pivot / positive_norm;
    let u = u_0 / pivot;
    let v = v_0 / pivot;
    numerator += multiply_conjugate(v, u);
    denominator += dot(u, u);

    // Every vector but `a` moves up by one entry.
    a_0.x = pivot;
#for i in LENGTH - 1
    let rotated_a_${i} = positive.x * a_${i + 1} + multiply_conjugate(b_${i + 1}, positive.yz);
    let rotated_c_${i} = multiply_conjugate(c_${i + 1}, negative.xy) + multiply_conjugate(d_${i + 1}, negative.zw);
    b_${i} = positive.x * b_${i + 1} - multiply_complex(a_${i + 1}, positive.yz);
    d_${i} = multiply_complex(d_${i + 1}, negative.xy) - multiply_complex(c_${i + 1}, negative.zw);
    a_${i + 1} = (rotated_a_${i} - reflection * rotated_c_${i}) * (1 / contraction);
    c_${i} = contraction * rotated_c_${i} - reflection * a_${i + 1};
    u_${i} = u_${i + 1} - multiply_complex(a_${i + 1}, u);
    v_${i} = v_${i + 1} - multiply_complex(a_${i + 1}, v);
#end
  }
  return numerator / denominator * (f32(count) / f32(subarray_count)) * scale;
}
