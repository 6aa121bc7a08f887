// Stage 2: the axial PSF convolution. The result has no top or bottom margin.
#include "include/field.wgsl"
#include "include/pixel_loop.wgsl"

@group(0) @binding(2) var<storage, read_write> spread: array<vec2f>;
@group(0) @binding(3) var<storage> field: array<vec2f>;

fn get_covered_area(scene_frame: SceneFrame) -> vec2i {
  return select(vec2i(), vec2i(get_row_stride(scene_frame.scene), scenes[scene_frame.scene].extent.y), scene_frame.frame == 0);
}

fn process_pixel(scene_frame: SceneFrame, padded_pixel: vec2i) {
  let probe = &scenes[scene_frame.scene].probe;
  let radius = probe.axial.radius;
  let row_stride = get_row_stride(scene_frame.scene);
  let offset = padded_pixel.y * row_stride + padded_pixel.x;

  let mean_index = get_mean_plane_start(scene_frame) + offset;
  var mean = vec2f();
  for (var row = 0; row <= 2 * radius; row++) {
    mean += compute_mean_weights(probe.axial.taps[abs(row - radius)], probe.axial.taps[0]) * field[mean_index + row * row_stride];
  }
  spread[mean_index] = mean;

  for (var look = 0u; look < probe.look_count; look++) {
#for frame in FRAMES
    let index_${frame} = get_echo_plane_start(scene_frame, look) + ${frame} * params.slot_length + offset;
    var echo_${frame} = vec2f();
#end
    for (var row = 0; row <= 2 * radius; row++) {
      let tap = probe.axial.taps[abs(row - radius)];
#for frame in FRAMES
      echo_${frame} += tap * field[index_${frame} + row * row_stride];
#end
    }
#for frame in FRAMES
    spread[index_${frame}] = echo_${frame};
#end
  }
}
