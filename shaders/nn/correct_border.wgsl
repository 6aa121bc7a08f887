// Subtracts the contribution of `border_values`, from compute_border_values.wgsl, from the outermost pixels of a folded
// convolution's output.
#include "include/destination.wgsl"
#include "include/border_elementwise.wgsl"

const MARGIN = 0;

@group(0) @binding(3) var<storage> border_values: array<vec4f>;

fn process_vec4(image: u32, position: vec2i, channel_vec4: u32) {
  let outputs = 4 * channel_vec4 + vec4u(0, 1, 2, 3);
  let clamped = min(outputs, vec4u(params.fold.outputs - 1));
  var sum = vec4f();
  for (var tap = 0u; tap < 9; tap++) {
    let neighbour = position - 1 + vec2i(vec2u(tap % 3, tap / 3));
    if !is_inside(params.destination, neighbour) {
      for (var intermediate = 0u; intermediate < params.fold.intermediate_channels; intermediate += 4) {
        let values = border_values[get_border_index(image, intermediate / 4, neighbour)];
#for m in 4
#for k in 4
        sum[${k}] -= values[${m}] * master[get_conv_weight_index(clamped[${k}], intermediate + ${m}, tap)];
#end
#end
      }
    }
  }
  write_vec4(get_pixel_index(params.destination, image, u32(position.x), u32(position.y)), channel_vec4, select(vec4f(), sum, clamped == outputs));
}
