// Samples a filtered window's core at every STRIDE-th row and column of the frame, for measure_envelope_gain.wgsl.
#include "include/frame.wgsl"
#include "include/levels.wgsl"
#option STRIDE: number

@group(0) @binding(1) var<storage> window: array<f32>;
// (before, after) filtering, as fractions of white. A hole is (0, 0).
@group(0) @binding(2) var<storage, read_write> pairs: array<vec2f>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  let cell = (params.core_start + ${STRIDE - 1}) / ${STRIDE} + vec2i(thread.xy);
  let position = cell * ${STRIDE};
  if all(position < params.core_end) {
    let from_origin = position - params.window_origin;
    let grey = window[from_origin.y * params.window_size.x + from_origin.x];
    let pair = vec2f(compute_brightness(load_source_pixel(position)), convert_to_sample(grey, 1)) / levels.white;
    pairs[cell.y * ((params.frame_size.x + ${STRIDE - 1}) / ${STRIDE}) + cell.x] = select(vec2f(), pair, is_tissue(position));
  }
}
