// The receive aperture of each point: from the first to the last element whose acceptance cone contains the point,
// among those that received a transmit with a non-zero weight there.
#include "include/delay.wgsl"
#option THREADS: number

// [column][row] of (first element, element count).
@group(0) @binding(1) var<storage, read_write> apertures: array<vec2u>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  if thread.x >= params.rows {
    return;
  }
  let column = columns[group.y];
  let point = column.origin + f32(thread.x) * column.step;
  let element_count = arrayLength(&elements);
  // Both ranges are half-open.
  var receivers = vec2u(element_count, 0);
  for (var transmit = column.first_transmit; transmit < column.end_transmit; transmit++) {
    let wave = waves[transmit];
    if compute_transmit_weight(transmit, wave, point) != 0 {
      receivers = vec2u(min(receivers.x, wave.first_receiver), max(receivers.y, wave.first_receiver + params.channels));
    }
  }
  var aperture = vec2u(element_count, 0);
  for (var element = 0u; element < element_count; element++) {
    let cone_position = compute_cone_position(elements[element], point);
    let is_active = (cone_position.x <= cone_position.y) & (element >= receivers.x) & (element < receivers.y);
    aperture = select(aperture, vec2u(min(aperture.x, element), element + 1), is_active);
  }
  apertures[group.y * params.rows + thread.x] = select(vec2u(), vec2u(aperture.x, aperture.y - aperture.x), aperture.y > 0);
}
