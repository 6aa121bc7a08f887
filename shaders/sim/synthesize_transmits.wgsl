// Echo stage 4 of 4; include/cluster.wgsl defines the terms. The channel data of a transmit, at the receive element r:
//   channel[r](t) = noise(t) + sum over transmit elements e of weight_e * trace[e][r](t - delay_e)
// An 8-tap FIR filter applies each weight and fractional delay. Traces have OVERSAMPLING samples per channel sample.
//
// Fast form: an invocation computes 8 consecutive samples, which share most of their loads.
#include "../include/params.wgsl"
#include "../include/random.wgsl"
#include "../include/transmit_chunk.wgsl"
#include "include/constants.wgsl"
#option THREADS: number
#option OVERSAMPLING: number
// The traces may span several buffers, with one dispatch each. The FIRST writes noise plus its sum; the others
// accumulate.
#option FIRST: boolean

struct TransmitElement {
  // The fractional-delay filter, multiplied by the element's weight.
  taps: array<f32, 8>,
  element: u32,
  // The index of the trace sample that tap 0 reads for channel sample 0.
  first_sample: u32,
}

// One transmit: its range of `transmit_elements`, and the element on channel 0.
struct TransmitEvent {
  first: u32,
  count: u32,
  first_receiver: u32,
}

struct Params {
  channels: u32,
  samples: u32,
  trace_samples: u32,
  blocks: u32,
  noise_rms: f32,
  // Samples in `channel_data` before the first channel.
  lead_samples: u32,
}

@group(0) @binding(1) var<storage, read_write> channel_data: array<f32>;
@group(0) @binding(2) var<storage> traces: array<f32>;
// [row block][column block]: the index of that pair tile in `traces`, or -1 if it is not in this buffer.
@group(0) @binding(3) var<storage> tile_indices: array<i32>;
@group(0) @binding(4) var<storage> transmits: array<TransmitEvent>;
@group(0) @binding(5) var<storage> transmit_elements: array<TransmitElement>;
@group(0) @binding(6) var<storage> chunk: TransmitChunk;
@group(0) @binding(7) var<storage> noise_key: vec2u;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let first_sample = thread.x * 8;
  if group.z >= chunk.count || first_sample >= params.samples {
    return;
  }
  let transmit = transmits[chunk.first + group.z];
  let receiver = transmit.first_receiver + group.y;

#for n in 8
  var sum_${n} = 0.0;
#end
#if FIRST
  if params.noise_rms > 0 {
#for half in 2
    let key_${half} = vec4u(noise_key, (chunk.first + group.z) * params.channels + group.y, 2 * thread.x + ${half});
    let noise_${half} = SQRT_2 * params.noise_rms * draw_complex_gaussians(generate_random_bits(key_${half}));
#for k in 4
    sum_${4 * half + k} = noise_${half}[${k}];
#end
#end
  }
#end

  for (var index = transmit.first; index < transmit.first + transmit.count; index++) {
    let transmit_element = transmit_elements[index];
    let row = min(transmit_element.element, receiver);
    let column = max(transmit_element.element, receiver);
    let tile = tile_indices[row / 16 * params.blocks + column / 16];
    if tile >= 0 {
      let trace = u32(tile) * 256 + row % 16 * 16 + column % 16;
      let start = trace * params.trace_samples + transmit_element.first_sample + first_sample * ${OVERSAMPLING};
#for i in 7 * OVERSAMPLING + 8
#if i % OVERSAMPLING < 8
      let value_${i} = traces[start + ${i}];
#end
#end
#for n in 8
#for tap in 8
      sum_${n} = fma(transmit_element.taps[${tap}], value_${n * OVERSAMPLING + tap}, sum_${n});
#end
#end
    }
  }

  let first_index = params.lead_samples + (group.z * params.channels + group.y) * params.samples + first_sample;
#for n in 8
  if first_sample + ${n} < params.samples {
    channel_data[first_index + ${n}] ${FIRST ? '=' : '+='} sum_${n};
  }
#end
}
