// Demodulation: a complex FIR filter, decimation by STRIDE, and mixing to baseband. A trace is one channel's time
// series.
//   result[n] = exp(-2 pi i * mixing_turns * n) * sum over k of taps[k] * source[STRIDE * n + k - lead]
// Samples outside the trace are 0. The layout changes from [frame][trace][sample] to [trace][sample][frame], so that
// delay-and-sum reads all frames of one delay from adjacent addresses.
#include "../include/params.wgsl"
#include "../include/complex.wgsl"
#option COMPLEX_SOURCE: boolean
#option INT16_SOURCE: boolean
#option COMPLEX_RESULT: boolean
#option STRIDE: number
// Consecutive results per invocation. They share the loaded samples and taps.
#option RUN: number
#option THREADS: number

struct Params {
  traces: u32,
  frames: u32,
  // Samples in `source` before the first trace.
  lead_samples: i32,
  source_samples: i32,
  result_samples: u32,
  // The number of taps before the centre tap.
  lead: i32,
  // The mixing frequency, in cycles per result sample.
  mixing_turns: f32,
}

@group(0) @binding(1) var<storage, read_write> result: array<${COMPLEX_RESULT ? 'vec2f' : 'f32'}>;
@group(0) @binding(2) var<storage> source: array<${INT16_SOURCE ? 'i32' : COMPLEX_SOURCE ? 'vec2f' : 'f32'}>;
@group(0) @binding(3) var<storage> taps: array<vec2f>;

fn load_source(index: i32) -> ${COMPLEX_SOURCE ? 'vec2f' : 'f32'} {
#if !INT16_SOURCE
  return source[index];
#else
#if COMPLEX_SOURCE
  return vec2f(vec2i(source[index] << 16, source[index]) >> vec2u(16));
#else
  return f32(extractBits(source[index >> 1], u32(index & 1) * 16, 16));
#end
#end
}

fn load_tap(index: i32) -> vec2f {
  let inside = clamp(index, 0, i32(arrayLength(&taps)) - 1);
  return select(vec2f(), taps[inside], inside == index);
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let first_result = thread.x * ${RUN};
  if first_result >= params.result_samples {
    return;
  }
  let first_index = params.lead_samples + i32(group.z * params.traces + group.y) * params.source_samples;
  let first_sample = i32(first_result) * ${STRIDE} - params.lead;
#for n in RUN
  var sum_${n} = vec2f();
#end

  for (var offset = 0; offset < i32(arrayLength(&taps)) + ${(RUN - 1) * STRIDE}; offset += ${RUN}) {
#for i in RUN
    let sample_${i} = clamp(first_sample + offset + ${i}, 0, params.source_samples - 1);
    let value_${i} = f32(sample_${i} == first_sample + offset + ${i}) * load_source(first_index + sample_${i});
#for n in RUN
#if COMPLEX_SOURCE
    sum_${n} += multiply_complex(load_tap(offset + ${i - n * STRIDE}), value_${i});
#else
    sum_${n} = fma(load_tap(offset + ${i - n * STRIDE}), vec2f(value_${i}), sum_${n});
#end
#end
#end
  }

#for n in RUN
  if first_result + ${n} < params.result_samples {
    let mixed = multiply_complex(sum_${n}, compute_phasor(-params.mixing_turns * f32(first_result + ${n})));
    result[(group.y * params.result_samples + first_result + ${n}) * params.frames + group.z] = mixed${COMPLEX_RESULT ? '' : '.x'};
  }
#end
}
