// Delay-and-sum beamforming of one chunk of transmits. For a point p and the channel data x of transmit t and element
// e:
//   sum(p) = sum over t of a_t(p) * n * (sum over e of w_e * x_te(d_t(p) + |p - e|)) / (sum over e of w_e)
// d_t is the transmit path length and a_t the transmit weight (include/delay.wgsl). The receive aperture is the n
// elements whose acceptance cone, which the f-number sets, contains p; w_e is the apodization window over them. The
// factor n / sum(w) makes the gain independent of the window.
//
// Fast form: an invocation sums one point for FRAMES frames, so it computes each delay and weight once for all of them.
#include "include/delay.wgsl"
#option FRAMES: number
// Channels per loop iteration. Their loads overlap, and one branch skips them if all are outside the aperture.
#option CHANNELS: number
#option COHERENCE: boolean
#option TAPERED: boolean
#option THREADS: number

// [frame][column][row] of (sum of w x, sum of w |x|^2, sum of w). The last two give the coherence factor.
@group(0) @binding(1) var<storage, read_write> sums: array<vec4f>;

#if TAPERED
// Returns the apodization weight. `aperture_position` is 0 at the aperture's centre and 1 at its edge. If f_number is
// 0, the position is computed from the `channel` index instead.
fn compute_window_weight(channel: u32, aperture_position: f32) -> f32 {
  let off_centre = select(aperture_position, abs(f32(2 * channel + 1) / f32(params.channels) - 1), params.f_number == 0);
  let taper = compute_phasor(0.5 * saturate((off_centre - params.flat) / (1 - params.flat))).x;
  return mix(params.pedestal, 1, 0.5 + 0.5 * taper);
}
#end

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  if thread.x >= params.rows {
    return;
  }
  let column = columns[group.y];
  let point = column.origin + f32(thread.x) * column.step;
  let first_frame = group.z * ${FRAMES};
#for f in FRAMES
  let index_${f} = ((first_frame + ${f}) * params.columns + group.y) * params.rows + thread.x;
  var total_${f} = select(sums[index_${f}], vec4f(), chunk.first == 0);
#end

  for (var transmit = max(column.first_transmit, chunk.first); transmit < min(column.end_transmit, chunk.first + chunk.count); transmit++) {
    let wave = waves[transmit];
    let wave_weight = compute_transmit_weight(transmit, wave, point);
    if wave_weight == 0 {
      continue;
    }
    let transmit_position = compute_transmit_path(transmit, wave, point) * params.samples_per_mm - wave.start;
#if TAPERED
    // Where the cone is wider than the aperture, the window spans the aperture instead.
    let first = compute_cone_position(elements[wave.first_receiver], point);
    let last = compute_cone_position(elements[wave.first_receiver + params.channels - 1], point);
    let max_cone_position = clamp(max(first.x / first.y, last.x / last.y), 1e-6, 1);
#end
    var count = 0.0;
    var weights = 0.0;
#for f in FRAMES
    var sum_${f} = vec3f();
#end
    for (var first_channel = 0u; first_channel < params.channels; first_channel += ${CHANNELS}) {
#for c in CHANNELS
      let channel_${c} = min(first_channel + ${c}, params.channels - 1);
      let element_${c} = elements[wave.first_receiver + channel_${c}];
      let cone_position_${c} = compute_cone_position(element_${c}, point);
      let is_active_${c} = (cone_position_${c}.x <= cone_position_${c}.y) & (channel_${c} == first_channel + ${c});
#end
      if ${Array.from({ length: CHANNELS }, (_, c) => `is_active_${c}`).join(' | ')} {
#for c in CHANNELS
        let weight_${c} = select(0, ${TAPERED ? `compute_window_weight(channel_${c}, cone_position_${c}.x / (cone_position_${c}.y * max_cone_position))` : '1f'}, is_active_${c});
        count += f32(is_active_${c});
        weights += weight_${c};
        let position_${c} = transmit_position + distance(point, element_${c}.centre) * params.samples_per_mm;
        let interpolation_${c} = compute_interpolation((transmit - chunk.first) * params.channels + channel_${c}, position_${c});
#for f in FRAMES
        let value_${c}_${f} = interpolate_frame(interpolation_${c}, first_frame + ${f});
        sum_${f} += weight_${c} * vec3f(value_${c}_${f}, ${COHERENCE ? `dot(value_${c}_${f}, value_${c}_${f})` : 0});
#end
#end
      }
    }
    let scale = wave_weight * count / max(weights, 1e-3);
#for f in FRAMES
    total_${f} += vec4f(scale * sum_${f}.xy, abs(scale) * vec2f(sum_${f}.z, weights));
#end
  }

#for f in FRAMES
  sums[index_${f}] = total_${f};
#end
}
