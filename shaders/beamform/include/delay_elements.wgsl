// The delay stage of the adaptive and custom beamformers. In delay_and_sum.wgsl's notation, over one chunk:
//   delayed(e, p) = sum over t of a_t(p) * x_te(d_t(p) + |p - e|)
#include "delay.wgsl"
#option ELEMENTS: number

// Returns frame 0's delayed samples of ELEMENTS consecutive elements. One that received no transmit gives 0.
fn delay_elements(column: Column, point: vec2f, first_element: u32) -> array<vec2f, ${ELEMENTS}> {
  var samples: array<vec2f, ${ELEMENTS}>;
#for e in ELEMENTS
  let distance_${e} = distance(point, elements[min(first_element + ${e}, arrayLength(&elements) - 1)].centre);
#end
  for (var transmit = max(column.first_transmit, chunk.first); transmit < min(column.end_transmit, chunk.first + chunk.count); transmit++) {
    let wave = waves[transmit];
    let wave_weight = compute_transmit_weight(transmit, wave, point);
    if wave_weight != 0 {
      let transmit_path = compute_transmit_path(transmit, wave, point);
#for e in ELEMENTS
      // For an element before the first receiver, this wraps to a large value.
      let channel_${e} = first_element + ${e} - wave.first_receiver;
      let trace_${e} = (transmit - chunk.first) * params.channels + min(channel_${e}, params.channels - 1);
      let interpolation_${e} = compute_interpolation(trace_${e}, (transmit_path + distance_${e}) * params.samples_per_mm - wave.start);
      samples[${e}] += select(0, wave_weight, channel_${e} < params.channels) * interpolate_frame(interpolation_${e}, 0);
#end
    }
  }
  return samples;
}
