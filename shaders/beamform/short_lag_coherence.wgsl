// Short-lag spatial coherence (Lediju et al., 2011). With u_i the unit vector of element i's samples in an axial kernel:
//   R(m) = (sum over i of Re(u_i . conj(u_(i+m)))) / (N - m)
//   value = max(0, mean of R(1) ... R(M)), for M = lag_percent of N
// The kernel is the point and the rows `kernel_step_rows` above and below it.
//
// Fast form: one pass over the aperture sums LAGS lags, and keeps the last LAGS vectors in registers.
#include "include/aperture.wgsl"
#let LAGS = 8

// Returns u_element as (real parts, imaginary parts), or 0 if the element has no signal.
fn load_unit_vector(aperture: Aperture, element: u32) -> mat2x3f {
  let index = aperture.first_index + element * params.columns * params.rows;
  let above = delayed[index - min(params.kernel_step_rows, aperture.row)];
  let below = delayed[index + min(params.kernel_step_rows, params.rows - 1 - aperture.row)];
  let centre = delayed[index];
  let largest = max(max(abs(above), abs(below)), abs(centre));
  let samples = transpose(mat3x2f(above, centre, below)) * (1 / max(max(largest.x, largest.y), MIN_SCALE));
  return samples * inverseSqrt(max(dot(samples[0], samples[0]) + dot(samples[1], samples[1]), 1e-12));
}

fn combine_aperture(aperture: Aperture) -> vec2f {
  let lag_count = max((aperture.count * params.lag_percent + 50) / 100, 1);
  var total = 0.0;
  for (var first_lag = 1u; first_lag <= lag_count; first_lag += ${LAGS}) {
#for m in LAGS
    var earlier_${m} = mat2x3f();
    var sum_${m} = 0.0;
#end
    for (var element = first_lag; element < aperture.count; element++) {
#for m in LAGS - 1
      earlier_${LAGS - 1 - m} = earlier_${LAGS - 2 - m};
#end
      earlier_0 = load_unit_vector(aperture, element - first_lag);
      let current = load_unit_vector(aperture, element);
#for m in LAGS
      sum_${m} += dot(current[0], earlier_${m}[0]) + dot(current[1], earlier_${m}[1]);
#end
    }
#for m in LAGS
    total += select(0, sum_${m} / max(f32(aperture.count) - f32(first_lag + ${m}), 1), first_lag + ${m} <= lag_count);
#end
  }
  return vec2f(max(total / f32(lag_count), 0), 0);
}
