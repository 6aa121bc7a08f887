// Declarations that every convolution backend shares. One loop nest implements four modes:
//   same    3 x 3, stride 1. Also its own backward pass, with the taps rotated by 180 degrees.
//   down    3 x 3, stride 2. The backward pass of `up`.
//   up      Transposed, stride 2. Along an axis, tap 1 adds to the even output, and taps 0 and 2 to the odd one.
//   folded  `up` then `same`, composed by fold_weights.wgsl. Along an axis, taps 0, 2 and 4 add to the even output.
// Tiles are measured in positions: output pixels in the first two modes, and in the last two input pixels, which yield
// 2 x 2 outputs each.
#include "destination.wgsl"
#option MODE: 'same' | 'down' | 'up' | 'folded'
#option BIASED: boolean
// The destination holds partial sums, which are added before the bias.
#option RESUMED: boolean

#let IN_STRIDE = MODE === 'down' ? 2 : 1
#let OUT_STRIDE = MODE === 'up' || MODE === 'folded' ? 2 : 1
#let TAPS = MODE === 'folded' ? 5 : 3
// Along one axis: the input that a tap reads at a position, and the output that it adds to.
#let getTapInput = (position: number, tap: number) => position * IN_STRIDE + { same: tap, down: tap, up: tap >> 1, folded: (tap + 1) >> 1 }[MODE]
#let getTapOutput = (position: number, tap: number) => position * OUT_STRIDE + { same: 0, down: 0, up: 1 - (tap & 1), folded: tap & 1 }[MODE]
#let countInputs = (positions: number) => getTapInput(positions - 1, TAPS - 1) + 1

struct Params {
  source: Shape,
  destination: Shape,
  // The width and height of one image, in output positions (input positions if transposed).
  sites: vec2u,
  // The activation's slope below zero: 0 is ReLU, 1 is none.
  slope: f32,
  gate_slope: f32,
  // Read only by variants that add an upsampled tensor to their source.
  coarse: Shape,
}

#if BIASED
@group(0) @binding(5) var<storage> bias: array<Real4>;
#end

fn get_first_source_pixel(image: u32, position: vec2u) -> u32 {
  return ${MODE === 'up' ? 'get_pixel_index' : 'get_window_origin'}(params.source, image, position.x * ${IN_STRIDE}, position.y * ${IN_STRIDE});
}

fn finish_vec4(image: u32, x: u32, y: u32, channel_vec4: u32, sum: vec4f) {
  let pixel = get_pixel_index(params.destination, image, x, y);
  var value = sum;
#if RESUMED
  value += vec4f(destination[get_vec4_index(params.destination, pixel, channel_vec4)]);
#end
#if BIASED
  value += vec4f(bias[channel_vec4]);
  value = select(value * params.slope, value, value > vec4f());
#end
  write_vec4(pixel, channel_vec4, value);
}
