// The invention term penalises fine structure in an output O where its target T has none, and adds to another loss:
//   C(X)[p]  = sum over the pixels q that are DISTANCE strides from p along an axis, inside the image, of (X[p] - X[q]) / 4
//   excess   = sign(C(O)) * max(|C(O)| - tolerance - (the range of T at whole strides from p, up to RADIUS), 0)
//   loss    += weight * mean(excess^2)
// The forward dispatch writes the excess. C is symmetric, so the BACKWARD dispatch applies it to that for the gradient.
#include "../include/params.wgsl"
#include "../include/workgroup_reduce.wgsl"
#include "include/train_state.wgsl"
#option BACKWARD: boolean

const DISTANCE = 3;
// It exceeds DISTANCE, so that a true edge that is misplaced by the difference has no excess.
const RADIUS = 6;

struct Params {
  pixels: u32,
  // The pixel count of the whole batch, of which this dispatch may process one chunk.
  batch_pixels: f32,
  first_partial: u32,
  weight: f32,
  size: vec2i,
  stride_px: i32,
  // In grey levels from 0 to 1.
  tolerance: f32,
}

// O and the excess; or if BACKWARD, the excess and the gradient.
@group(0) @binding(1) var<storage> source: array<f32>;
@group(0) @binding(2) var<storage, read_write> destination: array<f32>;
#if BACKWARD
@group(0) @binding(3) var<storage, read_write> partials: array<vec2f>;
@group(0) @binding(4) var<storage> state: TrainState;
#else
@group(0) @binding(5) var<storage> targets: array<f32>;
#end

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

fn compute_curvature(index: i32, position: vec2i) -> f32 {
  let distance_px = vec2i(DISTANCE * params.stride_px);
  let before = select(vec2i(), distance_px, position >= distance_px);
  let after = select(vec2i(), distance_px, position + distance_px < params.size);
  let row_sum = source[index - before.x] + source[index + after.x];
  let column_sum = source[index - before.y * params.size.x] + source[index + after.y * params.size.x];
  return source[index] - (row_sum + column_sum) / 4;
}

#if !BACKWARD
fn measure_target_range(index: i32, position: vec2i) -> f32 {
  let first = max(vec2i(-RADIUS), -position / params.stride_px);
  let last = min(vec2i(RADIUS), (params.size - 1 - position) / params.stride_px);
  var extrema = vec2f(targets[index]);
  for (var y = first.y; y <= last.y; y++) {
    for (var x = first.x; x <= last.x; x++) {
      let value = targets[index + params.stride_px * (y * params.size.x + x)];
      extrema = vec2f(min(extrema.x, value), max(extrema.y, value));
    }
  }
  return extrema.y - extrema.x;
}
#end

@compute @workgroup_size(${THREADS})
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) thread: u32,
) {
  var sum = 0.0;
  for (var index = i32(group.x * ${THREADS} + thread); index < i32(params.pixels); index += i32(groups.x * ${THREADS})) {
    let position = vec2i(index, index / params.size.x) % params.size;
    let curvature = compute_curvature(index, position);
#if BACKWARD
    sum += source[index] * source[index];
    destination[index] += 2 * state.loss_scale / params.batch_pixels * params.weight * curvature;
#else
    var excess = abs(curvature) - params.tolerance;
    if excess > 0 {
      excess -= measure_target_range(index, position);
    }
    destination[index] = sign(curvature) * max(excess, 0);
#end
  }
#if BACKWARD
  sum = reduce_workgroup(thread, vec4f(sum)).x;
  if thread == 0 {
    partials[params.first_partial + group.x].x += params.weight * sum / params.batch_pixels;
  }
#end
}
