// A one-pass beamformer on stored delayed samples, for a sequence that is too long for delay_and_reduce.wgsl.
#include "include/aperture.wgsl"
#include "include/running_sums.wgsl"

fn combine_aperture(aperture: Aperture) -> vec2f {
  start_sums(aperture.count);
  for (var element = 0u; element < aperture.count; element++) {
    accumulate_sample(load_sample(aperture, element));
  }
  return finish_sums(aperture.count);
}
