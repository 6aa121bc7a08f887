// A one-pass beamformer fused with the delay stage, so that no delayed sample is stored. The chunk must hold all
// transmits.
#include "include/delay_elements.wgsl"
#include "include/running_sums.wgsl"
#option THREADS: number

// [column][row].
@group(0) @binding(1) var<storage, read_write> values: array<vec2f>;
// The result of find_apertures.wgsl.
@group(0) @binding(8) var<storage> apertures: array<vec2u>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  if thread.x >= params.rows {
    return;
  }
  let column = columns[group.y];
  let point = column.origin + f32(thread.x) * column.step;
  let index = group.y * params.rows + thread.x;
  let first = apertures[index].x;
  let count = apertures[index].y;
  start_sums(count);
  // All invocations visit the same elements, so that they share their loads of the geometry.
  for (var element = 0u; element < arrayLength(&elements); element += ${ELEMENTS}) {
    if (element + ${ELEMENTS} > first) & (element < first + count) {
      let samples = delay_elements(column, point, element);
#for e in ELEMENTS
      accumulate_sample(select(vec2f(), samples[${e}], element + ${e} - first < count));
#end
    }
  }
  values[index] = finish_sums(count);
}
