// Stage 7: JPEG or video compression of the instance. An invocation quantises the DCT of one 8 x 8 block, in place.
#include "include/scene.wgsl"

@group(0) @binding(2) var<storage, read_write> instance: array<f32>;

#let basis = (frequency: number, index: number) => Math.cos(((2 * index + 1) * frequency * Math.PI) / 16) * (frequency ? 0.5 : Math.SQRT1_2 / 2)

var<private> block: array<f32, 64>;

// Transforms the block's rows and transposes it, so two calls compute the two-dimensional transform.
#for inverse in 2
fn ${inverse ? 'invert' : 'transform'}_rows() {
  var transposed: array<f32, 64>;
  for (var row = 0; row < 8; row++) {
#for to in 8
    transposed[${8 * to} + row] = 0.0
#for from in 8
      + ${inverse ? basis(from, to) : basis(to, from)} * block[8 * row + ${from}]
#end
    ;
#end
  }
  block = transposed;
}
#end

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let scene_frame = get_scene_frame(group.z);
  let screen = &scenes[scene_frame.scene].screen;
  let corner = 8 * vec2i(thread.xy) - screen.jpeg_shift;
  if screen.jpeg_step == 0 || any(corner >= params.size) {
    return;
  }
  for (var index = 0; index < 64; index++) {
    block[index] = 255 * instance[get_screen_index(scene_frame, clamp(corner + vec2i(index & 7, index >> 3), vec2i(), params.size - 1))];
  }
  transform_rows();
  transform_rows();
  for (var index = 0; index < 64; index++) {
    let step = screen.jpeg_step * (1 + screen.jpeg_slope * f32((index & 7) + (index >> 3)));
    block[index] = step * round(block[index] / step);
  }
  invert_rows();
  invert_rows();
  for (var index = 0; index < 64; index++) {
    let pixel = corner + vec2i(index & 7, index >> 3);
    if all(pixel >= vec2i()) && all(pixel < params.size) {
      instance[get_screen_index(scene_frame, pixel)] = saturate(round(block[index]) / 255);
    }
  }
}
