// Echo stage 2 of 4, on subgroup matrices. It computes the same S[f] = gains[f] * G^T G as sum_pairs.wgsl.
//
// Fast form: G is treated as a real matrix, with separate columns for real and imaginary parts, and stored as the sum H
// + L of two f16 matrices (compute_element_responses.wgsl defines the layout). To about 21 bits,
//   G^T G = H^T H + H^T L + L^T H
// A subgroup accumulates SIZE x SIZE pairs in 2 x 2 matrices. The four real products of each pair then pass through
// workgroup memory, and are combined into one complex value.
#include "../include/subgroup_matrix.wgsl"
#include "include/pair_spectra.wgsl"

#let SIDE_BLOCKS = 16 / SIZE
// The number of matrices in H, or in L, for SIZE scatterers and 16 elements.
#let PART_MATRICES = 32 / SIZE

@group(0) @binding(1) var<storage> responses: array<f16>;
@group(0) @binding(2) var<storage, read_write> spectra: array<vec4f>;
@group(0) @binding(6) var<storage> gains: array<vec2f>;

// [subgroup][row element][real, imaginary][column element][real, imaginary].
var<workgroup> staged: array<f32, ${SUBGROUPS * 4 * SIZE * SIZE}>;

// SIZE x SIZE pairs of one tile.
struct PairBlock {
  tile: u32,
  first_row: u32,
  first_column: u32,
}

fn get_block(group: vec3u, subgroup: u32) -> PairBlock {
  let index = group.x * ${SUBGROUPS} + subgroup;
  return PairBlock(index / ${SIDE_BLOCKS ** 2}, index / ${SIDE_BLOCKS} % ${SIDE_BLOCKS} * ${SIZE}, index % ${SIDE_BLOCKS} * ${SIZE});
}

fn has_echoes(cluster: u32, block: PairBlock) -> bool {
  return block.tile < arrayLength(&tiles) && is_in_receive_range(cluster, tiles[block.tile]);
}

fn load_staged(index: u32) -> vec4f {
  return vec4f(staged[index], staged[index + 1], staged[index + 2], staged[index + 3]);
}

@compute @workgroup_size(${THREADS})
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(subgroup_id) subgroup: u32,
  @builtin(local_invocation_index) thread: u32,
) {
  let cluster = clusters[group.z];
  let frequency = group.y;
  if frequency >= cluster.frequencies {
    return;
  }
  let block = get_block(group, subgroup);
  if subgroup < ${SUBGROUPS} && has_echoes(group.z, block) {
    let tile = tiles[block.tile];
    let first_left = 4 * get_response_index(cluster, frequency, tile.first_row) + block.first_row * ${2 * SIZE};
    let first_right = 4 * get_response_index(cluster, frequency, tile.first_column) + block.first_column * ${2 * SIZE};
#for i in 4
    var sums_${i >> 1}_${i & 1} = Sums();
#end
    for (var scatterer = 0u; scatterer < cluster.scatterers; scatterer += ${SIZE}) {
#for part in 2
#for m in 2
#let offset = `64 * scatterer + ${(part * PART_MATRICES + m) * SIZE * SIZE}`
      let left_${part}_${m} = subgroupMatrixLoad<Left, col_major>(&responses, first_left + ${offset}, ${SIZE});
      let right_${part}_${m} = subgroupMatrixLoad<Right, row_major>(&responses, first_right + ${offset}, ${SIZE});
#end
#end
#for term in 3
#for i in 4
#let sums = `sums_${i >> 1}_${i & 1}`
      ${sums} = subgroupMatrixMultiplyAccumulate(left_${term >> 1}_${i >> 1}, right_${term & 1}_${i & 1}, ${sums});
#end
#end
    }
#for i in 4
    subgroupMatrixStore<row_major>(
      &staged, subgroup * ${4 * SIZE * SIZE} + ${((i >> 1) * 2 * SIZE + (i & 1)) * SIZE}, sums_${i >> 1}_${i & 1}, ${2 * SIZE});
#end
  }
  workgroupBarrier();

  let gain = gains[cluster.first_gain + frequency] / cluster.response_scale;
  for (var item = thread; item < ${(SUBGROUPS * SIZE * SIZE) / 2}; item += ${THREADS}) {
    let item_block = get_block(group, item / ${(SIZE * SIZE) / 2});
    if has_echoes(group.z, item_block) {
      let row = item / ${SIZE / 2};
      let column = item % ${SIZE / 2} * 2;
      let index = row * ${4 * SIZE} + 2 * column;
      let sum = (load_staged(index) + load_staged(index + ${2 * SIZE}).yxwz * vec4f(-1, 1, -1, 1)) / cluster.response_scale;
      let pair = (item_block.first_row + row % ${SIZE}) * 16 + item_block.first_column + column;
      spectra[get_spectrum_index(cluster, item_block.tile, pair, frequency)] = vec4f(multiply_complex(gain, sum.xy), multiply_complex(gain, sum.zw));
    }
  }
}
