// Averages each line of `source` with the weights cos^2(pi d / (2 * radius + 2)), for offsets d from -radius to radius
// that lie inside the line. The result is transposed, so two dispatches average both axes.
#include "../../include/params.wgsl"
#include "../../include/complex.wgsl"
#option THREADS: number

struct Params {
  lines: u32,
  line_points: u32,
  radius: u32,
}

@group(0) @binding(1) var<storage, read_write> result: array<vec3f>;
@group(0) @binding(2) var<storage> source: array<vec3f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x < params.line_points {
    var sum = vec4f();
    for (var point = thread.x - min(params.radius, thread.x); point < min(thread.x + params.radius + 1, params.line_points); point++) {
      let weight = 1 + compute_phasor((f32(point) - f32(thread.x)) / f32(2 * params.radius + 2)).x;
      sum += weight * vec4f(source[thread.y * params.line_points + point], 1);
    }
    result[thread.x * params.lines + thread.y] = sum.xyz / sum.w;
  }
}
