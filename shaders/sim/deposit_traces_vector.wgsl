// deposit_traces.wgsl for a CPU driver. One pass adds the terms of PASS_LENGTH frequencies f to each pair's trace:
//   trace[centre + t] += C - D and trace[centre - t] += C + D, where
//   C = sum over f of Re(S[f]) cos(2 pi f t) and D = sum over f of Im(S[f]) sin(2 pi f t)
//
// Fast form: lanes are times t. A workgroup makes two vectors of times for 4 pairs, and broadcasts S. Samples that are not
// all inside the trace are moved into a margin at that end, which nothing reads.
#include "include/vector_spectra.wgsl"

@group(0) @binding(1) var<storage> spectra: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> traces: array<f32>;
// From tabulate_phasors.wgsl.
@group(0) @binding(6) var<storage> phasors: array<vec4f>;

@compute @workgroup_size(${LANES})
fn main(@builtin(subgroup_invocation_id) lane: u32, @builtin(workgroup_id) group: vec3u) {
  ${LANE_TESTS}
  let tile = tiles[group.z];
  let first_pair = 4 * group.y;
  let first_frequency = ${PASS_LENGTH} * params.pass_index;
  let first_spectrum = bound_index(get_spectrum_index(first_frequency, group.z, first_pair / 16, first_pair % 16) + group.y % ${LANE_VEC4S});
  let first_phasor = bound_index(${LANES} * (group.x * params.frequency_capacity + first_frequency) + params.zero);

#for part in 2
#for i in 8
  var sum_${i >> 1}_${i & 1}_${part} = 0.0;
#end
#for f in PASS_LENGTH
  {
#for v in 2
    ${loadVector(`phasor_${v}`, 'phasors', 'first_phasor', (4 * f + 2 * part + v) * LANE_VEC4S)}
#end
#for pair in 4
    let spectrum_${pair} = spectra[first_spectrum + ${FREQUENCY_STRIDE * f + part * LANE_VEC4S}][${pair}];
#for v in 2
    sum_${pair}_${v}_${part} = fma(spectrum_${pair}, phasor_${v}, sum_${pair}_${v}_${part});
#end
#end
  }
#if f % 24 === 23
  ${endBlock(listItems(8, (i) => `sum_${i >> 1}_${i & 1}_${part}`), 'traces[0]')}
#end
#end
#end

  // All loads precede the stores, so that their cache misses overlap.
  let first_trace = (group.z * 256 + first_pair) * u32(params.samples);
  let row_centre = delays[tile.first_row + first_pair / 16].centre - params.first_sample;
  let first_time = i32(group.x) * ${2 * LANES};
#for pair in 4
  let centre_${pair} = row_centre + delays[tile.first_column + first_pair % 16 + ${pair}].centre;
#for side in 2
#let n = `${pair}_${side}`
  let start_${n} = clamp(centre_${pair} ${side ? `- first_time - ${2 * LANES}` : '+ first_time'}, 0, params.samples - ${2 * LANES});
  let index_${n} = (first_trace + ${pair} * u32(params.samples) + u32(start_${n})) & 0xfffffff;
#for v in 2
#let sums = `sum_${pair}_${side ? 1 - v : v}`
  let term_${n}_${v} = ${sums}_0 ${side ? '+' : '-'} ${sums}_1;
  // Earlier samples are in reverse order of t.
  let samples_${n}_${v} = ${joinLanes((k) => `traces[index_${n} + ${LANES * v + k}]`)} + ${shuffleXor(`term_${n}_${v}`, side * (LANES - 1))};
#end
#end
#end
  ${endBlock(listItems(16, (i) => `samples_${i >> 2}_${(i >> 1) & 1}_${i & 1}`), 'traces[0]')}
#for i in 8
#for k in 2 * LANES
  traces[index_${i >> 1}_${i & 1} + ${k}] = subgroupBroadcast(samples_${i >> 1}_${i & 1}_${Math.floor(k / LANES)}, ${k % LANES});
#end
#end
}
