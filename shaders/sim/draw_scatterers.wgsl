// Generates one instance of a phantom: (x, y, z, amplitude) for each scatterer. A scatterer inside a later primitive
// gets amplitude 0.
#include "include/primitive.wgsl"
#include "../include/random.wgsl"
#include "../include/complex.wgsl"
#include "include/constants.wgsl"
#option THREADS: number

struct Params {
  map_size: vec2i,
}

// The instance's random key, and the range of its scatterers that one dispatch generates.
struct ScattererRange {
  key: vec2u,
  first: u32,
  count: u32,
}

@group(0) @binding(2) var<storage, read_write> scatterers: array<vec4f>;
@group(0) @binding(3) var<storage> scatterer_range: ScattererRange;
// Multiplies the background's amplitudes. The map spans the background's x and z extents.
@group(0) @binding(4) var<storage> echogenicity: array<f32>;

fn draw_bits(scatterer: u32, attempt: u32) -> vec4u {
  return generate_random_bits(vec4u(scatterer_range.key, scatterer, attempt));
}

fn sample_unit_sphere(u: vec2f) -> vec3f {
  let z = 2 * u.x - 1;
  return vec3f(sqrt(max(1 - z * z, 0)) * compute_phasor(u.y), z);
}

fn sample_volume(primitive: Primitive, u: vec4f) -> vec3f {
  if primitive.form == ELLIPSOID {
    return sample_unit_sphere(u.xy) * pow(u.z, 1.0 / 3);
  }
  let disc = sqrt(u.x) * compute_phasor(u.z);
  return select(2 * u.xyz - 1, vec3f(disc.x, 2 * u.y - 1, disc.y), primitive.form == CYLINDER);
}

// Returns a point in the primitive's unit coordinates, distributed uniformly over the area of its scaled surface.
fn sample_surface(primitive: Primitive, scatterer: u32) -> vec3f {
  let faces = primitive.radii.yzx * primitive.radii.zxy;
  if primitive.form == CUBOID {
    let u = map_to_unit_interval(draw_bits(scatterer, 1));
    let face_selector = u.w * (faces.x + faces.y + faces.z);
    let face = u32(face_selector >= faces.x) + u32(face_selector >= faces.x + faces.y);
    return select(2 * u.xyz - 1, sign(2 * u.xyz - 1), vec3u(face) == vec3u(0, 1, 2));
  }
  // Rejection sampling: a point on the unit sphere is accepted in proportion to the ellipsoid's local area scale
  // factor.
  var point: vec3f;
  for (var attempt = 1u; attempt <= 64; attempt++) {
    let u = map_to_unit_interval(draw_bits(scatterer, attempt));
    point = sample_unit_sphere(u.xy);
    if u.z * max(max(faces.x, faces.y), faces.z) < length(point * faces) {
      break;
    }
  }
  return point;
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  if thread.x >= scatterer_range.count {
    return;
  }
  let scatterer = scatterer_range.first + thread.x;
  var index = 0u;
  while scatterer >= primitives[index].surface_end {
    index++;
  }
  let primitive = primitives[index];

  var unit: vec3f;
  var amplitude = primitive.surface_amplitude;
  if scatterer < primitive.volume_end {
    unit = sample_volume(primitive, map_to_unit_interval(draw_bits(scatterer, 1)));
    amplitude = primitive.sigma * SQRT_2 * draw_complex_gaussians(draw_bits(scatterer, 0)).x;
  } else {
    unit = sample_surface(primitive, scatterer);
  }
  if index == 0 {
    let pixel = min(vec2i((unit.xz + 1) / 2 * vec2f(params.map_size)), params.map_size - 1);
    amplitude *= echogenicity[pixel.y * params.map_size.x + pixel.x];
  }
  let point = primitive.centre + mat3x3f(primitive.axes[0], primitive.axes[1], primitive.axes[2]) * (unit * primitive.radii);
  scatterers[thread.x] = vec4f(point, select(amplitude, 0, is_covered(index, point)));
}
