// Reduces the totals of a non-local filter over its slots (see include/offsets.wgsl). With WEIGHT_TOTALS, they are
// (maximum weight, sum of weights), and the result replaces slot 0. Otherwise they are (sum of weighted values, sum of
// weights), and their quotient is the filtered image.
#include "../include/params.wgsl"
#option WEIGHT_TOTALS: boolean
#option THREADS: number

struct Params {
  count: u32,
}

@group(0) @binding(1) var<storage, read_write> totals: array<vec2f>;
#if !WEIGHT_TOTALS
@group(0) @binding(2) var<storage, read_write> destination: array<f32>;
#end

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x >= params.count {
    return;
  }
  var total = vec2f();
  for (var index = thread.x; index < arrayLength(&totals); index += params.count) {
    total = vec2f(${WEIGHT_TOTALS ? 'max(total.x, totals[index].x)' : 'total.x + totals[index].x'}, total.y + totals[index].y);
  }
#if WEIGHT_TOTALS
  totals[thread.x] = total;
#else
  destination[thread.x] = total.x / total.y;
#end
}
