// One separable pass of the guided filter, fused with the pointwise arithmetic around it. With n the noise's standard
// deviation and G a Gaussian blur of fixed width, the three values of STAGE compute:
//   guide    g = the image, blurred by a Gaussian whose width is proportional to n
//   moments  m = G g, v = G g^2 - m^2, a = v / (v + (0.6 n)^2); the output is (a, (1 - a) m)
//   blend    result = (G a) g + G ((1 - a) m)
// Each stage is a horizontal pass followed by a VERTICAL one.
//
// Fast form: an invocation computes RUN consecutive results along the blur axis, and they share each loaded sample.
#include "../include/params.wgsl"
#include "../despeckle/include/mirror.wgsl"
#include "include/noise_level.wgsl"
#option STAGE: 'guide' | 'moments' | 'blend'
#option VERTICAL: boolean
#option RUN: number
#option THREADS: number

#let loadsPairs = STAGE === 'blend' || (STAGE === 'moments' && VERTICAL)
#let storesPairs = STAGE === 'moments' || (STAGE === 'blend' && !VERTICAL)

alias Sum = ${STAGE === 'guide' ? 'f32' : 'vec2f'};

struct Params {
  size: vec2i,
}

@group(0) @binding(1) var<storage, read_write> destination: array<${storesPairs ? 'vec2f' : 'f32'}>;
@group(0) @binding(2) var<storage> source: array<${loadsPairs ? 'vec2f' : 'f32'}>;
@group(0) @binding(3) var<storage> level: NoiseLevel;
#if STAGE === 'blend' && VERTICAL
@group(0) @binding(4) var<storage> guide: array<f32>;
#end

fn load_sample(index: i32) -> Sum {
#if STAGE === 'moments' && !VERTICAL
  // Subtracting 0.5 reduces cancellation in the variance.
  let grey = source[index] - 0.5;
  return vec2f(grey, grey * grey);
#else
  return source[index];
#end
}

fn store_result(index: i32, blurred: Sum, deviation: f32) {
#if STAGE === 'moments' && VERTICAL
  let variance = max(blurred.y - blurred.x * blurred.x, 0);
  let noise_threshold = 0.6 * deviation / 255;
  // A deviation whose square underflows would give 0 / 0.
  let gain = select(1, variance / (variance + noise_threshold * noise_threshold), noise_threshold > 1e-15);
  destination[index] = vec2f(gain, (1 - gain) * (blurred.x + 0.5));
#else
  destination[index] = ${STAGE === 'blend' && VERTICAL ? 'blurred.x * guide[index] + blurred.y' : 'blurred'};
#end
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let first = vec2i(vec2u(thread.x, group.y)) * ${VERTICAL ? `vec2i(1, ${RUN})` : `vec2i(${RUN}, 1)`};
  if first.x >= params.size.x {
    return;
  }
  let deviation = DEVIATION_PER_SIGMA * level.sigma;
  let width = ${STAGE === 'guide' ? `deviation / 32 * ${VERTICAL ? 1.2 : 2.5}` : VERTICAL ? '3.0' : '6.0'};
  let radius = i32(3 * width + 0.5);
  let falloff = -0.5 / max(width * width, 1e-6);
  let start = first.${VERTICAL ? 'y' : 'x'};
  let length = params.size.${VERTICAL ? 'y' : 'x'};
  let step = ${VERTICAL ? 'params.size.x' : 1};
  let line = ${VERTICAL ? 'first.x' : 'first.y * params.size.x'};

#for k in RUN
  var sum_${k} = Sum();
  var weight_${k} = 0.0;
#end
  var total = 0.0;
  for (var distance = -radius; distance < radius + ${RUN}; distance++) {
    // A shift register: result k uses the weight that result k - 1 used for the previous sample.
#for k in RUN - 1
    weight_${RUN - 1 - k} = weight_${RUN - 2 - k};
#end
    weight_0 = select(0, exp(falloff * f32(distance * distance)), distance <= radius);
    total += weight_0;
    let value = load_sample(line + step * mirror_position(start + distance, length));
#for k in RUN
    sum_${k} += weight_${k} * value;
#end
  }
#for k in RUN
  if start + ${k} < length {
    store_result(line + step * (start + ${k}), sum_${k} / total, deviation);
  }
#end
}
