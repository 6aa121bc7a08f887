// A Gaussian blur of f32 images along one axis. Edges reflect without repeating the edge pixel: index -1 reads index 1.
// ADJOINT gives the backward pass, which adds the gradient of each out-of-bounds tap to the pixel that it reflects to.
#include "include/params.wgsl"
#option ADJOINT: boolean
#option ACCUMULATE: boolean
#option THREADS: number

struct Params {
  size: vec2i,
  // (1, 0) or (0, 1).
  axis: vec2i,
  // Less than the image's length along the axis.
  radius: i32,
  // A tap's weight is peak * exp(falloff * distance^2).
  peak: f32,
  falloff: f32,
}

@group(0) @binding(1) var<storage, read_write> destination: array<f32>;
@group(0) @binding(2) var<storage> source: array<f32>;

fn compute_tap_weight(distance: i32) -> f32 {
  return select(0, params.peak * exp(params.falloff * f32(distance * distance)), abs(distance) <= params.radius);
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  let position = vec3i(thread);
  if position.x >= params.size.x {
    return;
  }
  let index = (position.z * params.size.y + position.y) * params.size.x + position.x;
  let stride = dot(params.axis, vec2i(1, params.size.x));
  let coordinate = dot(params.axis, position.xy);
  let last = dot(params.axis, params.size) - 1;

  var sum = 0.0;
  for (var distance = -params.radius; distance <= params.radius; distance++) {
    let tap_coordinate = coordinate + distance;
#if ADJOINT
    if tap_coordinate >= 0 && tap_coordinate <= last {
      let low_mirror = select(0, compute_tap_weight(tap_coordinate + coordinate), coordinate > 0);
      let high_mirror = select(0, compute_tap_weight(2 * last - coordinate - tap_coordinate), coordinate < last);
      sum += (compute_tap_weight(distance) + low_mirror + high_mirror) * source[index + distance * stride];
    }
#else
    let reflected = last - abs(last - abs(tap_coordinate));
    sum += compute_tap_weight(distance) * source[index + (reflected - coordinate) * stride];
#end
  }
#if ACCUMULATE
  sum += destination[index];
#end
  destination[index] = sum;
}
