// Computes the output of a transposed convolution on the one-pixel border outside its image. The next convolution must
// read zero padding there, but folded weights include these values, so correct_border.wgsl subtracts their contribution.
#include "include/border_elementwise.wgsl"

const MARGIN = 1;

@group(0) @binding(1) var<storage, read_write> border_values: array<vec4f>;
@group(0) @binding(3) var<storage> source: array<Real>;

fn process_vec4(image: u32, position: vec2i, channel_vec4: u32) {
  var sum = vec4f();
#for k in 4
  sum[${k}] = master[params.fold.transposed_bias + 4 * channel_vec4 + ${k}];
#end
  for (var tap = 0u; tap < 9; tap++) {
    let doubled = position + 1 - vec2i(vec2u(tap % 3, tap / 3));
    let input_position = doubled >> vec2u(1);
    if all(2 * input_position == doubled) && is_inside(params.source, input_position) {
      let pixel = get_pixel_index(params.source, image, u32(input_position.x), u32(input_position.y));
      for (var input = 0u; input < params.fold.inputs; input++) {
        let value = f32(source[get_element_index(params.source, pixel, input, 1)]);
#for k in 4
        sum[${k}] += value * master[get_transposed_weight_index(input, 4 * channel_vec4 + ${k}, tap)];
#end
      }
    }
  }
  border_values[get_border_index(image, channel_vec4, position)] = sum;
}
