// sum_pairs.wgsl for a CPU driver. One pass adds the terms of PASS_LENGTH scatterers s to the spectrum of each pair (a, b):
//   S[f][a][b] += gains[f] * sum over s of G[f][s][a] * G[f][s][b]
//
// Fast form: lanes are elements b. A workgroup makes 8 rows a at one frequency, 4 at a time, and broadcasts G[f][s][a].
#include "include/vector_spectra.wgsl"

// [frequency][block][scatterer][real, imaginary][element % 16].
@group(0) @binding(1) var<storage> responses: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> spectra: array<vec4f>;
@group(0) @binding(6) var<storage> gains: array<vec2f>;

#let BLOCK_VECTORS = 16 / LANES

@compute @workgroup_size(${LANES})
fn main(@builtin(subgroup_invocation_id) lane: u32, @builtin(workgroup_id) group: vec3u) {
  ${LANE_TESTS}
  let cluster = clusters[0];
  let tile = tiles[group.y];
  let frequency = group.z;
  let row = group.x / ${BLOCK_VECTORS} * 8;
  let column = group.x % ${BLOCK_VECTORS} * ${LANES};
  let gain = gains[cluster.first_gain + frequency];
  let first_response = 16 * ${PASS_LENGTH} * params.pass_index;
  let left_index = (get_response_index(cluster, frequency, tile.first_row) + first_response) / 2 + row / 4;
  let right_index = (get_response_index(cluster, frequency, tile.first_column) + first_response) / 2 + column / 4;

#for half in 2
  {
    // The halves must not share addresses, because LLVM merges only loads whose addresses are computed in their own block.
    let zero = ${half + 1} * params.zero;
    let first_left = bound_index(left_index + zero);
    let first_right = bound_index(right_index + zero);
#for r in 4
    var real_${r} = 0.0;
    var imaginary_${r} = 0.0;
#end
#for s in PASS_LENGTH
    {
#for part in 2
      ${loadVector(`right_${part}`, 'responses', 'first_right', 8 * s + 4 * part)}
#end
#for part in 2
#for r in 4
      let left_${r}_${part} = responses[first_left + ${8 * s + 4 * part + half}][${r}];
      real_${r} = fma(left_${r}_${part}, ${part ? '-right_1' : 'right_0'}, real_${r});
      imaginary_${r} = fma(left_${r}_${part}, right_${1 - part}, imaginary_${r});
#end
#end
    }
#if s === PASS_LENGTH / 2
    ${endBlock(listItems(8, (i) => `${i & 1 ? 'real' : 'imaginary'}_${i >> 1}`), 'spectra[0].x')}
#end
#end

    let index = get_spectrum_index(frequency, group.y, row + ${4 * half}, column);
#for r in 4
#for part in 2
    ${loadVector(`stored_${r}_${part}`, 'spectra', 'index', (2 * r + part) * LANE_VEC4S)}
    let previous_${r}_${part} = select(0, stored_${r}_${part}, params.pass_index > 0);
#end
    let sum_${r}_0 = fma(gain.x, real_${r}, fma(-gain.y, imaginary_${r}, previous_${r}_0));
    let sum_${r}_1 = fma(gain.x, imaginary_${r}, fma(gain.y, real_${r}, previous_${r}_1));
#end
    ${endBlock(listItems(8, (i) => `sum_${i >> 1}_${i & 1}`), 'spectra[0].x')}
#for r in 4
#for part in 2
    ${storeVector(`sum_${r}_${part}`, 'spectra', 'index', (2 * r + part) * LANE_VEC4S)}
#end
#end
  }
#end
}
