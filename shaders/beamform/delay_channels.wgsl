// Stores delayed channel data, without apodization, for the elements that start at `first_element`. An invocation
// covers ELEMENTS elements, and skips them if its point is over MARGIN_ROWS rows from all their acceptance cones.
#include "include/delay_elements.wgsl"
#option MARGIN_ROWS: number
#option THREADS: number

// [element][column][row].
@group(0) @binding(1) var<storage, read_write> delayed: array<vec2f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  if thread.x >= params.rows {
    return;
  }
  let column = columns[group.y];
  let point = column.origin + f32(thread.x) * column.step;
  let first_element = params.first_element + group.z * ${ELEMENTS};
  let margin = (2 * params.f_number + 1) * ${MARGIN_ROWS} * length(column.step);
  var is_needed = false;
#for e in ELEMENTS
  let cone_position_${e} = compute_cone_position(elements[min(first_element + ${e}, arrayLength(&elements) - 1)], point);
  is_needed |= cone_position_${e}.x <= cone_position_${e}.y + margin;
#end
  var samples: array<vec2f, ${ELEMENTS}>;
  if is_needed {
    samples = delay_elements(column, point, first_element);
  }
#for e in ELEMENTS
  let index_${e} = ((group.z * ${ELEMENTS} + ${e}) * params.columns + group.y) * params.rows + thread.x;
  if index_${e} < arrayLength(&delayed) {
    if chunk.first != 0 {
      samples[${e}] += delayed[index_${e}];
    }
    delayed[index_${e}] = samples[${e}];
  }
#end
}
