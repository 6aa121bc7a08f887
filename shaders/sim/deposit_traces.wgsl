// Echo stage 3 of 4; include/cluster.wgsl defines the terms. An inverse Fourier transform converts each cluster's pair
// spectra S to samples, which are added to the pair traces. At the time t from the centre of the pair's window:
//   trace[centre + t] += sum over frequencies f of Re(S[f] * exp(2 pi i f t))
//
// Fast form: with C = sum of Re(S[f]) cos(2 pi f t) and D = sum of Im(S[f]) sin(2 pi f t), the samples at +t and -t are
// C - D and C + D. The phasor advances by one complex multiplication per frequency. A workgroup is the only writer of 8
// traces and processes the clusters in order, so no atomics are needed and the sums are deterministic.
#include "include/pair_spectra.wgsl"
#option THREADS: number
// Values of t per invocation.
#option TIMES: number
// If not 0, this many frequencies at a time are staged in workgroup memory, so that the latencies of their loads
// overlap.
#option STAGED_FREQUENCIES: number

// RUN consecutive invocations process consecutive times, so a run beyond the window skips the frequency loop together.
#let RUN = Math.min(THREADS, 32)

@group(0) @binding(1) var<storage> spectra: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> traces: array<f32>;
@group(0) @binding(6) var<storage> cluster_count: u32;

#if STAGED_FREQUENCIES
var<workgroup> staged: array<vec4f, ${4 * STAGED_FREQUENCIES}>;
#end

fn deposit_cluster(index: u32, tile_index: u32, first_pair: u32, first_time: u32, thread: u32) {
  let cluster = clusters[index];
#for t in TIMES
  let time_${t} = first_time + (thread / ${RUN} * ${TIMES} + ${t}) * ${RUN} + thread % ${RUN};
  let step_${t} = compute_phasor(cluster.step_mhz * params.sample_us * (f32(time_${t}) + 0.5));
  var wave_${t} = compute_phasor(cluster.first_mhz * params.sample_us * (f32(time_${t}) + 0.5));
#for p in 4
  var sums_${t}_${p} = vec4f();
#end
#end

  let first_spectrum = get_spectrum_index(cluster, tile_index, first_pair, 0);
#if STAGED_FREQUENCIES
  for (var first = 0u; first < cluster.frequencies; first += ${STAGED_FREQUENCIES}) {
    let staged_count = min(cluster.frequencies - first, ${STAGED_FREQUENCIES});
    workgroupBarrier();
#for i in (4 * STAGED_FREQUENCIES) / THREADS
    staged[thread + ${i * THREADS}] = spectra[first_spectrum + 4 * first + min(thread + ${i * THREADS}, 4 * staged_count - 1)];
#end
    workgroupBarrier();
    let frequency_count = select(0, staged_count, time_0 < cluster.half_samples);
#else
  {
    let frequency_count = cluster.frequencies;
#end
    // The frequency count is a multiple of 4.
    for (var frequency = 0u; frequency < frequency_count; frequency += 4) {
#for f in 4
#for p in 4
      let spectrum_${f}_${p} = ${STAGED_FREQUENCIES ? 'staged[' : 'spectra[first_spectrum + '}frequency * 4 + ${4 * f + p}];
#end
#end
#for t in TIMES
#for f in 4
#for p in 4
      sums_${t}_${p} = fma(spectrum_${f}_${p}, wave_${t}.xyxy, sums_${t}_${p});
#end
      wave_${t} = multiply_complex(wave_${t}, step_${t});
#end
#end
    }
  }

  let tile = tiles[tile_index];
  let first_delay = index * params.elements;
  let row_centre = delays[first_delay + tile.first_row + first_pair / 16].centre - params.first_sample;
#for pair in 8
  let centre_${pair} = row_centre + delays[first_delay + tile.first_column + first_pair % 16 + ${pair}].centre;
  let trace_${pair} = (tile_index * 256 + first_pair + ${pair}) * u32(params.samples);
#end
#for t in TIMES
  if time_${t} < cluster.half_samples {
    // All loads precede the stores, so that they overlap. A negative index wraps to a large u32 and fails the bounds
    // check.
#for i in 16
    let sample_${i} = u32(centre_${i >> 1} ${i & 1 ? '- 1 -' : '+'} i32(time_${t}));
    let previous_${i} = traces[trace_${i >> 1} + min(sample_${i}, u32(params.samples) - 1)];
#end
#for i in 16
#let sums = `sums_${t}_${i >> 2}.${i & 2 ? 'zw' : 'xy'}`
    if sample_${i} < u32(params.samples) {
      traces[trace_${i >> 1} + sample_${i}] = previous_${i} + (${sums}.x ${i & 1 ? '+' : '-'} ${sums}.y);
    }
#end
  }
#end
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  for (var cluster = 0u; cluster < cluster_count; cluster++) {
    if is_in_receive_range(cluster, tiles[group.y]) {
      for (var first = 0u; first < clusters[cluster].half_samples; first += ${THREADS * TIMES}) {
        deposit_cluster(cluster, group.y, group.x * 8, first, thread);
      }
    }
    storageBarrier();
  }
}
