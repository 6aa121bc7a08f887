// The median filter for small windows: output(p) = the middle value of the sorted ROWS x COLUMNS window around p.
// Fast form: the sorting network NETWORK runs in registers, and the compiler removes the comparisons that do not affect
// the middle value. Each invocation computes RUN consecutive pixels of a column, which share their loads.
#include "include/median_tap.wgsl"
#option ROWS: number
#option COLUMNS: number
#option RUN: number
#option NETWORK: readonly (readonly [number, number])[]
#option THREADS: number

struct Params {
  size: vec2i,
}

@group(0) @binding(1) var<storage, read_write> destination: array<f32>;

// Maps a float's bits to an integer with the same ordering, and is its own inverse. Integer comparisons need no NaN
// test.
fn convert_float_order(bits: i32) -> i32 {
  return bits ^ ((bits >> 31) & 0x7fffffff);
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let top = vec2i(vec2u(thread.x, group.y * ${RUN}));
  if top.x >= params.size.x {
    return;
  }
#for i in (ROWS + RUN - 1) * COLUMNS
  let tap_${i} = convert_float_order(bitcast<i32>(load_tap(top, ${i % COLUMNS}, ${Math.floor(i / COLUMNS)})));
#end
#for n in RUN
  if top.y + ${n} < params.size.y {
#for i in ROWS * COLUMNS
    var value_${i} = tap_${n * COLUMNS + i};
#end
#for step in NETWORK.length
#let [low, high] = NETWORK[step] ?? []
    let min_${step} = min(value_${low}, value_${high});
    value_${high} = max(value_${low}, value_${high});
    value_${low} = min_${step};
#end
    destination[(top.y + ${n}) * params.size.x + top.x] = bitcast<f32>(convert_float_order(value_${(ROWS * COLUMNS) >> 1}));
  }
#end
}
