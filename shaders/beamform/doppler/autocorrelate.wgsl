// The wall filter, and the autocorrelation at lags 1 and 0. For a point's slow-time signal x / peak, and the RANK
// orthonormal clutter vectors B:
//   y = x - B B^H x,  correlations = (mean of y_(n+1) * conj(y_n), mean of |y_n|^2)
// It also correlates frame 0 with its copy a quarter period later in fast time, which gives the echo's mean frequency.
#include "../include/ensemble.wgsl"
#option RANK: number
#option THREADS: number

struct Params {
  points: u32,
  frames: u32,
  // The index in `correlations` of this segment's first point.
  first_point: u32,
}

@group(0) @binding(1) var<storage, read_write> correlations: array<vec3f>;
// [vector][frame].
@group(0) @binding(4) var<storage> basis: array<vec2f>;
// These two cover all segments, as `correlations` does.
@group(0) @binding(5) var<storage> advanced_frame: array<vec2f>;
@group(0) @binding(6) var<storage, read_write> carrier_correlations: array<vec3f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x >= params.points {
    return;
  }
  let gain = 1 / peak;
#for k in RANK
  var coefficient_${k} = vec2f();
#end
  for (var frame = 0u; frame < params.frames; frame++) {
    let sample = gain * load_frame(frame, thread.x);
#for k in RANK
    coefficient_${k} += multiply_conjugate(sample, basis[${k} * params.frames + frame]);
#end
  }

  var previous = vec2f();
  var sums = vec3f();
  for (var frame = 0u; frame < params.frames; frame++) {
    var filtered = gain * load_frame(frame, thread.x);
#for k in RANK
    filtered -= multiply_complex(coefficient_${k}, basis[${k} * params.frames + frame]);
#end
    sums += vec3f(multiply_conjugate(filtered, previous), dot(filtered, filtered));
    previous = filtered;
  }
  let index = params.first_point + thread.x;
  correlations[index] = sums / (f32(params.frames) - vec3f(1, 1, 0));
  carrier_correlations[index] = vec3f(multiply_conjugate(gain * advanced_frame[index], gain * load_frame(0, thread.x)), 0);
}
