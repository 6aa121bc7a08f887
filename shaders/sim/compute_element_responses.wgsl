// Echo stage 1 of 4; include/cluster.wgsl defines the terms. For each scatterer s, element e and frequency f of a
// cluster:
//   G[f][s][e] = sqrt(amplitude_s) * (the element response of e at s)
// The root is imaginary for a negative amplitude. The echo of the pair (a, b) is then the sum over s of G[f][s][a] *
// G[f][s][b].
//
// An invocation processes one element and one scatterer, RUN frequencies at a time.
#include "include/element_response.wgsl"
#include "include/cluster.wgsl"
#option THREADS: readonly [number, number]
// The subgroup matrix size, or 0 for f32 output. If it is not 0, G is stored for sum_pairs_matrix.wgsl as the sum of a
// high and a low f16 part, and the layout of a block of 16 elements is
//   [scatterer / SIZE][high, low][element / (SIZE / 2)][scatterer % SIZE][element % (SIZE / 2)][real, imaginary]
#option SIZE: number
// For sum_pairs_vector.wgsl, the layout of a block is [scatterer][real, imaginary][element].
#option PLANAR: boolean

struct Params {
  physics: Physics,
  elements: u32,
  sample_us: f32,
}

@group(0) @binding(5) var<storage> scatterers: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> responses: array<${SIZE ? 'u32' : PLANAR ? 'f32' : 'vec2f'}>;

fn store_response(cluster: Cluster, frequency: u32, element: u32, scatterer: u32, value: vec2f) {
#if SIZE
  let matrix = scatterer / ${SIZE} * ${64 / SIZE} + element % 16 / ${SIZE / 2};
  let index = 2 * get_response_index(cluster, frequency, element / 16 * 16) + (matrix * ${SIZE} + scatterer % ${SIZE}) * ${SIZE / 2} + element % ${SIZE / 2};
  // Truncates to f16's mantissa with a bit mask, because a compiler may optimize away a conversion to f16 and back.
  let high = bitcast<vec2f>(bitcast<vec2u>(value) & vec2u(0xffffe000));
  responses[index] = pack2x16float(high);
  responses[index + ${16 * SIZE}] = pack2x16float(value - high);
#else
  let index = get_response_index(cluster, frequency, element) + 16 * scatterer;
#if PLANAR
  responses[2 * index - element % 16] = value.x;
  responses[2 * index - element % 16 + 16] = value.y;
#else
  responses[index] = value;
#end
#end
}

@compute @workgroup_size(${THREADS.join(', ')})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let cluster = clusters[group.z];
  if thread.y >= cluster.scatterers {
    return;
  }
  let scatterer = scatterers[cluster.first_scatterer + thread.y];
  let root = sqrt(abs(scatterer.w))${SIZE ? ' * cluster.response_scale' : ''} * select(vec2f(1, 0), vec2f(0, 1), scatterer.w < 0);
  let element = elements[thread.x];
  // Subtracting 0.25 samples from each one-way delay centres the pair's window halfway between two samples.
  let reference_us = (f32(delays[group.z * params.elements + thread.x].centre) - 0.25) * params.sample_us;

  // A scatterer that only pads the cluster is moved behind the element, where its response takes no work.
  let point = select(scatterer.xyz, vec3f(element.centre.x - element.normal.x, 0, element.centre.y - element.normal.y), scatterer.w == 0);

  for (var first = 0u; first < cluster.frequencies; first += ${RUN}) {
    let first_mhz = cluster.first_mhz + f32(first) * cluster.step_mhz;
    let response = compute_element_response(element, point, reference_us, first_mhz, cluster.step_mhz);
#for f in RUN
    if first + ${f} < cluster.frequencies {
      store_response(cluster, first + ${f}, thread.x, thread.y, multiply_complex(root, response[${f}]));
    }
#end
  }
}
