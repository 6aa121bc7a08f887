// Weight gradient on subgroup matrices, with pixels as the summed axis:
//   partials[chunk][tap][w][c] = sum over the chunk's pixels p of window_operand[STRIDE p + tap][w] * pointwise_operand[p][c]
// A workgroup accumulates 9 taps x SIZE window channels x TILES x SIZE pointwise channels over one chunk. Its subgroups
// process interleaved tiles of ROWS x SIZE pixels, and their sums are added in a fixed order.
#include "include/matrix.wgsl"
#include "include/weight_gradient_common.wgsl"
#option TILES: number
// `pointwise_operand` is the output gradient, so its product with a matrix of ones is the bias gradient.
#option BIASED: boolean

#let COLUMNS = TILES * SIZE

@group(0) @binding(1) var<storage, read_write> partials: array<f32>;
@group(0) @binding(2) var<storage> window_operand: array<f16>;
@group(0) @binding(3) var<storage> pointwise_operand: array<f16>;
#if BIASED
@group(0) @binding(4) var<storage, read_write> bias_partials: array<f32>;
#end

// One tap's sums, as [subgroup][window channel][pointwise channel].
var<workgroup> staged: array<f32, ${SUBGROUPS * SIZE * COLUMNS}>;

fn sum_subgroups(item: u32) -> f32 {
  var sum = staged[item];
#for subgroup in SUBGROUPS - 1
  sum += staged[item + ${(subgroup + 1) * SIZE * COLUMNS}];
#end
  return sum;
}

fn store_tap(group: vec3u, thread: u32, tap: u32) {
  for (var item = thread; item < ${SIZE * COLUMNS}; item += ${THREADS}) {
    let index = get_partial_index(group.z, tap, group.y * ${SIZE} + item / ${COLUMNS}, group.x * ${COLUMNS} + item % ${COLUMNS});
    partials[index] = sum_subgroups(item);
  }
}

@compute @workgroup_size(${THREADS})
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(subgroup_id) subgroup: u32,
  @builtin(local_invocation_index) thread: u32,
) {
#let SUM_COUNT = BIASED ? 10 : 9
#for tap in SUM_COUNT
#for t in TILES
  var sums_${tap}_${t} = Sums();
#end
#end

  let is_active = subgroup < ${SUBGROUPS};
  let tile_count = select(0, count_tiles(), is_active);
  for (var tile = group.z * ${SUBGROUPS} + subgroup; tile < tile_count; tile += params.chunks * ${SUBGROUPS}) {
    let start = locate_tile(tile, ${SIZE});
#for y in ROWS
#for t in TILES
    let pointwise_${y}_${t} = subgroupMatrixLoad<Right, row_major>(
      &pointwise_operand, get_matrix_offset(params.pointwise_operand, start.pointwise_pixel + ${y} * params.pointwise_operand.row_pixels, group.x * ${TILES} + ${t}), BLOCK);
#end
#end
    let first_window = get_matrix_offset(params.window_operand, start.window_pixel, group.y);
#for dx in 3
    {
#for y in countWindowPixels(ROWS)
      let window_${y} = subgroupMatrixLoad<Left, col_major>(
        &window_operand, first_window + (${y} * params.window_operand.row_pixels + ${dx}) * BLOCK, ${BLOCK * STRIDE});
#end
#for y in ROWS
#for dy in 3
#for t in TILES
#let sums = `sums_${dy * 3 + dx}_${t}`
      ${sums} = subgroupMatrixMultiplyAccumulate(window_${y * STRIDE + dy}, pointwise_${y}_${t}, ${sums});
#end
#end
#end
    }
#end
#for y in (BIASED ? ROWS : 0)
#for t in TILES
    sums_9_${t} = subgroupMatrixMultiplyAccumulate(Left(1), pointwise_${y}_${t}, sums_9_${t});
#end
#end
  }

#for tap in SUM_COUNT
  workgroupBarrier();
  if is_active {
#for t in TILES
    subgroupMatrixStore<row_major>(&staged, subgroup * ${SIZE * COLUMNS} + ${t * SIZE}, sums_${tap}_${t}, ${COLUMNS});
#end
  }
  workgroupBarrier();
#if tap < 9
  store_tap(group, thread, ${tap});
#else
  for (var column = thread; column < select(0u, ${COLUMNS}, group.y == 0); column += ${THREADS}) {
    bias_partials[group.z * params.partial_columns + group.x * ${COLUMNS} + column] = sum_subgroups(column);
  }
#end
#end
}
