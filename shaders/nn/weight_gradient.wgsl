// Direct f32 weight gradient:
//   partials[chunk][tap][w][c] = sum over the chunk's pixels p of window_operand[STRIDE p + tap][w] * pointwise_operand[p][c]
// An invocation accumulates 9 taps x 4 window channels x WIDTH pointwise channels over one chunk, ROWS x COLUMNS pixels
// per iteration. The grid is (pointwise channels / WIDTH, window channels / 4, chunks).
#include "include/weight_gradient_common.wgsl"
#option COLUMNS: number
#option WIDTH: number
#option THREADS: readonly [number, number, number]

alias Pointwise = ${WIDTH === 1 ? 'f32' : `vec${WIDTH}f`};

@group(0) @binding(1) var<storage, read_write> partials: array<Pointwise>;
@group(0) @binding(2) var<storage> window_operand: array<vec4f>;
@group(0) @binding(3) var<storage> pointwise_operand: array<Pointwise>;

const THREADS = vec3u(${THREADS.join(', ')});

@compute @workgroup_size(THREADS.x, THREADS.y, THREADS.z)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
  // The remainder lets the compiler prove that axes of size 1 are uniform, so CPU drivers use scalar loads, not
  // gathers.
  let thread = group * THREADS + local % THREADS;
  let channel_vec4 = thread.y;
  let chunk = thread.z;
  if channel_vec4 * 4 >= params.window_operand.channels || chunk >= params.chunks {
    return;
  }

#for tap in 9
#for k in 4
  var sum_${tap}_${k} = Pointwise();
#end
#end

  let tiles_per_chunk = (count_tiles() + params.chunks - 1) / params.chunks;
  let end_tile = min((chunk + 1) * tiles_per_chunk, count_tiles());
  for (var tile = chunk * tiles_per_chunk; tile < end_tile; tile++) {
    let start = locate_tile(tile, ${COLUMNS});
    let first_window = get_vec4_index(params.window_operand, start.window_pixel, channel_vec4);
    let first_pointwise = get_element_index(params.pointwise_operand, start.pointwise_pixel, thread.x, ${WIDTH});
#for y in ROWS
#for x in COLUMNS
    let pointwise_${y}_${x} = pointwise_operand[first_pointwise + (${y} * params.pointwise_operand.row_pixels + ${x}) * ${BLOCK / WIDTH}];
#end
#end
#for y in countWindowPixels(ROWS)
#for x in countWindowPixels(COLUMNS)
    let window_${y}_${x} = window_operand[first_window + (${y} * params.window_operand.row_pixels + ${x}) * ${BLOCK / 4}];
#end
#end
#for k in 4
#for y in ROWS
#for x in COLUMNS
#for tap in 9
#let input = `window_${y * STRIDE + Math.floor(tap / 3)}_${x * STRIDE + (tap % 3)}[${k}]`
    sum_${tap}_${k} = fma(Pointwise(${input}), pointwise_${y}_${x}, sum_${tap}_${k});
#end
#end
#end
#end
  }

#for tap in 9
#for k in 4
  partials[get_partial_index(chunk, ${tap}, channel_vec4 * 4 + ${k}, 0) / ${WIDTH} + thread.x] = sum_${tap}_${k};
#end
#end
}
