// The bilateral filter. With q ranging over the square window around p:
//   output(p) = sum(w(p, q) * source(q)) / sum(w(p, q))
//   w(p, q) = 2 ^ (spatial * |p - q|^2 + tonal * (source(p) - source(q))^2)
// Fast form: each invocation computes RUN consecutive pixels of a column, which share their loads.
#include "include/plain_image.wgsl"
#option RUN: number
#option THREADS: number

struct Params {
  size: vec2i,
  radius: i32,
  // The negative coefficients of the weight's exponent.
  spatial: f32,
  tonal: f32,
}

@group(0) @binding(1) var<storage, read_write> destination: array<f32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let x = i32(thread.x);
  let top = i32(group.y) * ${RUN};
  if x >= params.size.x {
    return;
  }
#for n in RUN
  let centre_${n} = load_clamped(x, top + ${n});
  var sums_${n} = vec2f();
#end
  for (var dx = -params.radius; dx <= params.radius; dx++) {
    // Pixel n reuses the tap that pixel n + 1 used in the previous iteration, so each iteration loads one value.
    var value_0: f32;
#for n in RUN - 1
    var value_${n + 1} = load_clamped(x + dx, top + ${n} - params.radius);
#end
    for (var dy = -params.radius; dy <= params.radius; dy++) {
#for n in RUN - 1
      value_${n} = value_${n + 1};
#end
      value_${RUN - 1} = load_clamped(x + dx, top + ${RUN - 1} + dy);
      let spatial = params.spatial * f32(dx * dx + dy * dy);
#for n in RUN
      let difference_${n} = value_${n} - centre_${n};
      let weight_${n} = exp2(max(fma(params.tonal * difference_${n}, difference_${n}, spatial), -80));
      sums_${n} = vec2f(fma(weight_${n}, value_${n}, sums_${n}.x), sums_${n}.y + weight_${n});
#end
    }
  }
#for n in RUN
  if top + ${n} < params.size.y {
    destination[(top + ${n}) * params.size.x + x] = sums_${n}.x / sums_${n}.y;
  }
#end
}
