// One iteration of speckle-reducing anisotropic diffusion (Yu and Acton, 2002). With I a pixel, d its differences to
// its 4 neighbours, and q0^2 = variance / mean^2 in a region of pure speckle:
//   q^2 = (sum((d / I)^2) / 2 - sum(d / I)^2 / 16) / (1 + sum(d / I) / 4)^2
//   c = clamp(1 / (1 + (q^2 - q0^2) / (q0^2 * (1 + q0^2))), 0, 1)
//   output = I + step / 4 * (c * d_north + c_south * d_south + c * d_west + c_east * d_east)
// Fast form: each invocation computes ROWS x COLUMNS pixels, which share their loads and diffusivities c.
#include "include/plain_image.wgsl"
#option ROWS: number
#option COLUMNS: number
#option THREADS: number

struct Params {
  size: vec2i,
  step: f32,
}

@group(0) @binding(1) var<storage, read_write> destination: array<f32>;
@group(0) @binding(3) var<storage> moments: array<vec4f>;

// Returns c for I = `centre`, d = `differences` and q0^2 = `speckle_variation`.
fn compute_diffusivity(centre: f32, differences: vec4f, speckle_variation: f32) -> f32 {
  // The divisions by I cancel, which leaves one division.
  let mean = (differences.x + differences.y + differences.z + differences.w) / 4;
  let local_variance = dot(differences, differences) / 2 - mean * mean;
  let level = speckle_variation * (centre + mean) * (centre + mean);
  return saturate((1 + speckle_variation) * level / max(speckle_variation * level + local_variance, 1e-30));
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u, @builtin(workgroup_id) group: vec3u) {
  let left = i32(thread.x) * ${COLUMNS};
  let top = i32(group.y) * ${ROWS};
  if left >= params.size.x {
    return;
  }
  var sums = vec2f();
  for (var part = 0u; part < arrayLength(&moments); part++) {
    sums += moments[part].xy;
  }
  let mean = sums.x + moments[0].z;
  let speckle_variation = max((sums.y - sums.x * sums.x) / (mean * mean), 1e-12);

  // `row` and `column` start 1 pixel above and left of the tile. Beyond the image, differences are 0, so the
  // diffusivities there have no effect. To limit register use, each row is written as soon as the 2 rows below it are
  // loaded.
#for row in ROWS + 3
#for column in COLUMNS + 3
  let pixel_${row}_${column} = load_clamped(left + ${column - 1}, top + ${row - 1});
#end
#if row >= 2
#for x in COLUMNS + 1
#let getPixelName = (dy: number, dx: number) => `pixel_${row - 1 + dy}_${x + 1 + dx}`
  let differences_${row - 2}_${x} = vec4f(${getPixelName(-1, 0)}, ${getPixelName(1, 0)}, ${getPixelName(0, -1)}, ${getPixelName(0, 1)}) - ${getPixelName(0, 0)};
  let diffusivity_${row - 2}_${x} = compute_diffusivity(${getPixelName(0, 0)}, differences_${row - 2}_${x}, speckle_variation);
#end
#end
#if row >= 3
#for x in COLUMNS
#let y = row - 3
  if top + ${y} < params.size.y && left + ${x} < params.size.x {
    let divergence = dot(vec4f(diffusivity_${y}_${x}, diffusivity_${y + 1}_${x}, diffusivity_${y}_${x}, diffusivity_${y}_${x + 1}), differences_${y}_${x});
    destination[(top + ${y}) * params.size.x + left + ${x}] = pixel_${y + 1}_${x + 1} + params.step / 4 * divergence;
  }
#end
#end
#end
}
