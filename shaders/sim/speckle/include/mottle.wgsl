// Smooth random fields of gain.
#include "stream.wgsl"

// Four independent fields of unit variance: uniform noise on a lattice, under a quadratic B-spline.
fn sample_fields(scene: u32, stream: u32, lattice: Lattice, position: vec2f) -> vec4f {
  var coordinates = rotate_to_local(lattice.axis, position) / lattice.cell_size;
  // The shear prevents the cells of adjacent rows from aligning.
  coordinates.x += 0.37 * coordinates.y;
  let nearest = floor(coordinates + 0.5);
  let offset = coordinates - nearest;
  let weight_0 = 0.5 * (0.5 - offset) * (0.5 - offset);
  let weight_2 = 0.5 * (0.5 + offset) * (0.5 + offset);
  let weight_1 = 1 - weight_0 - weight_2;
  var sum = vec4f();
#for row in 3
#for column in 3
  sum += weight_${column}.x * weight_${row}.y
    * (map_to_unit_interval(draw_bits(scene, stream, 0, 0, vec2i(nearest) + vec2i(${column - 1}, ${row - 1}))) - 0.5);
#end
#end
  let squares = weight_0 * weight_0 + weight_1 * weight_1 + weight_2 * weight_2;
  return sum * sqrt(12 / (squares.x * squares.y));
}

fn sample_mottle_db(scene: u32, stream: u32, mottle: Mottle, position: vec2f, coverage: f32) -> f32 {
  if mottle.gain_db == 0 {
    return 0;
  }
  let value = sample_fields(scene, stream, mottle.lattice, position).x;
  let region = saturate(0.5 + mottle.sharpness * (value - mottle.threshold));
  let shaped = select(value + mottle.skew * (value * value - 1), region, mottle.sharpness > 0);
  return mottle.gain_db * shaped * mix(1, coverage, mottle.patchiness);
}

fn convert_db(decibels: f32) -> f32 {
  return exp2(decibels / 6.020599913);
}
