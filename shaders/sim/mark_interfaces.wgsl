// The interface map, in the plane y = 0. A pixel is 1 if the surface of a primitive with surface scatterers passes
// between it and its right or lower neighbour, and no later primitive contains the pixel.
#include "include/primitive.wgsl"
#option THREADS: number

struct Params {
  origin: vec2f,
  pixel_mm: f32,
  width: u32,
  first_row: u32,
}

@group(0) @binding(2) var<storage, read_write> interfaces: array<f32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x >= params.width {
    return;
  }
  let row = params.first_row + thread.y;
  let position = params.origin + vec2f(vec2u(thread.x, row)) * params.pixel_mm;
  let point = vec3f(position.x, 0, position.y);
  var marked = false;
  for (var index = 1u; index < arrayLength(&primitives); index++) {
    let primitive = primitives[index];
    let inside = contains_point(primitive, point);
    marked = marked && !inside;
    if primitive.surface_end > primitive.volume_end {
      let right = contains_point(primitive, point + vec3f(params.pixel_mm, 0, 0));
      let below = contains_point(primitive, point + vec3f(0, 0, params.pixel_mm));
      marked = marked || inside != right || inside != below;
    }
  }
  interfaces[row * params.width + thread.x] = f32(marked);
}
