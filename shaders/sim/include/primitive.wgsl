// A geometric primitive of a phantom, in millimetres. Primitive 0 is the background; each later one replaces what it
// overlaps.
#include "../../include/params.wgsl"

const CUBOID = 0u;
const ELLIPSOID = 1u;
// Circular in the image plane, with its axis in elevation (y).
const CYLINDER = 2u;

struct Primitive {
  // The unit vectors of the local x, y and z axes.
  axes: array<vec3f, 3>,
  centre: vec3f,
  form: u32,
  radii: vec3f,
  // The standard deviation of the volume scatterers' amplitudes. All surface scatterers have `surface_amplitude`.
  sigma: f32,
  surface_amplitude: f32,
  // Exclusive end indices of the volume scatterers, and of the surface scatterers that follow them.
  volume_end: u32,
  surface_end: u32,
}

@group(0) @binding(1) var<storage> primitives: array<Primitive>;

fn contains_point(primitive: Primitive, point: vec3f) -> bool {
  let unit = abs((point - primitive.centre) * mat3x3f(primitive.axes[0], primitive.axes[1], primitive.axes[2])) / primitive.radii;
  let round_part = select(unit, unit * vec3f(1, 0, 1), primitive.form == CYLINDER);
  return all(unit < vec3f(1)) && (primitive.form == CUBOID || dot(round_part, round_part) < 1);
}

fn is_covered(primitive: u32, point: vec3f) -> bool {
  var covered = false;
  for (var later_index = primitive + 1; later_index < arrayLength(&primitives); later_index++) {
    covered = covered || contains_point(primitives[later_index], point);
  }
  return covered;
}
