// Echo stage 2 of 4; include/cluster.wgsl defines the terms. The spectrum of each pair (a, b), for one cluster:
//   S[f][a][b] = gains[f] * sum over scatterers s of G[f][s][a] * G[f][s][b]
// This is the complex matrix product G^T G at each frequency f. `gains` is the pulse spectrum.
//
// Fast form: an invocation accumulates ROWS x COLUMNS pairs of one tile and frequency in registers, four scatterers per
// iteration. A complex product x * y is two fused multiply-adds, Re(x) * y + Im(x) * (i y), on two columns at once.
#include "include/pair_spectra.wgsl"
#option ROWS: number
#option COLUMNS: number
#option FREQUENCY_THREADS: number

// Each vec4f holds two complex values: of two elements in `responses`, and of two pairs in `spectra`.
@group(0) @binding(1) var<storage> responses: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> spectra: array<vec4f>;
@group(0) @binding(6) var<storage> gains: array<vec2f>;

const THREADS = vec3u(${16 / COLUMNS}, ${16 / ROWS}, ${FREQUENCY_THREADS});

@compute @workgroup_size(THREADS.x, THREADS.y, THREADS.z)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
  // The modulo lets the compiler prove that an axis of size 1 is uniform, so CPU drivers emit scalar loads, not
  // gathers.
  let thread = local % THREADS;
  let cluster = clusters[group.z];
  let tile = tiles[group.x];
  let frequency = group.y * THREADS.z + thread.z;
  if frequency >= cluster.frequencies || !is_in_receive_range(group.z, tile) {
    return;
  }
  let row = thread.y * ${ROWS};
  let column = thread.x * ${COLUMNS};

#for r in ROWS
#for c in COLUMNS / 2
  var sum_${r}_${c} = vec4f();
#end
#end

  let first_left = get_response_index(cluster, frequency, tile.first_row + row) / 2;
  let first_right = get_response_index(cluster, frequency, tile.first_column + column) / 2;
  for (var scatterer = 0u; scatterer < cluster.scatterers; scatterer += 4) {
#for s in 4
#for c in COLUMNS / 2
    let right_${s}_${c} = responses[first_right + 8 * scatterer + ${8 * s + c}];
    let rotated_${s}_${c} = right_${s}_${c}.yxwz * vec4f(-1, 1, -1, 1);
#end
#end
#for half in ROWS / 2
#for s in 4
    let left_${s}_${half} = responses[first_left + 8 * scatterer + ${8 * s + half}];
#for odd in 2
#for c in COLUMNS / 2
#let sum = `sum_${2 * half + odd}_${c}`
    ${sum} = fma(vec4f(left_${s}_${half}[${2 * odd}]), right_${s}_${c}, ${sum});
    ${sum} = fma(vec4f(left_${s}_${half}[${2 * odd + 1}]), rotated_${s}_${c}, ${sum});
#end
#end
#end
#end
  }

  let gain = gains[cluster.first_gain + frequency];
#for r in ROWS
#for c in COLUMNS / 2
  spectra[get_spectrum_index(cluster, group.x, (row + ${r}) * 16 + column + ${2 * c}, frequency)] =
    vec4f(multiply_complex(gain, sum_${r}_${c}.xy), multiply_complex(gain, sum_${r}_${c}.zw));
#end
#end
}
