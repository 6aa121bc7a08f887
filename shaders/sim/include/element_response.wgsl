// The element response: the Rayleigh integral over one rectangular element, at RUN evenly spaced frequencies f:
//   G(p, f) = f * integral over the face of exp(-i k (R - lens(y))) / (2 pi R)
// R is the distance from the face to the point p, k = 2 pi f / c, and lens(y) is the path that the elevation lens
// removes at the height y. ATTENUATED multiplies the integrand by exp(-attenuation(f) R), and SOFT_BAFFLE by z / R. The
// factor f saves a division here; the caller divides the pulse spectrum by it.
//
// Fast form: along the height, a Gauss-Legendre sum with exact distances, whose node count follows the phase variation.
// Along the width, the far-field closed form, a sinc; for a point in the near field, the width is split into segments.
// A recurrence advances the frequency, so the inner loop evaluates no trigonometric function.
//
// Lengths are in millimetres, times in microseconds and frequencies in megahertz.
#include "../../include/params.wgsl"
#include "../../include/complex.wgsl"
#include "../../include/element.wgsl"
#include "constants.wgsl"
#option RUN: number
#option SOFT_BAFFLE: boolean
#option ATTENUATED: boolean

struct Physics {
  half_width: f32,
  half_height: f32,
  // 1 / the elevation focus, or 0 with no lens.
  lens_curvature: f32,
  // 1 / the speed of sound.
  slowness: f32,
  // The attenuation is attenuation * f ^ attenuation_power nepers per millimetre.
  attenuation: f32,
  attenuation_power: f32,
  max_frequency_mhz: f32,
  // The lower bound on distances, which keeps the response finite for a point on the face.
  min_distance: f32,
  @size(16) max_nodes: u32,
}

@group(0) @binding(1) var<storage> elements: array<Element>;
// (position, weight) of the n-node rule, from index n (n - 1) / 2.
@group(0) @binding(2) var<storage> quadrature: array<vec2f>;

fn count_height_nodes(y: f32, range: f32, wavenumber: f32) -> u32 {
  let physics = params.physics;
  let heights = vec3f(-1, 0, 1) * physics.half_height;
  let lens = heights * physics.lens_curvature;
  let slopes = abs((heights - y) * inverseSqrt((heights - y) * (heights - y) + range * range) - lens * inverseSqrt(1 + lens * lens));
  let radians = wavenumber * physics.half_height * max(max(slopes.x, slopes.y), slopes.z);
  let node_count = max(0.5 * radians + 1.3 * pow(radians + 1e-9, 0.3333) + 0.4, 2 * physics.half_height / range);
  return min(u32(ceil(node_count)), physics.max_nodes);
}

fn count_width_segments(range: f32, wavenumber: f32) -> u32 {
  return u32(min(ceil(params.physics.half_width * max(50 / range, sqrt(8 * wavenumber / range))), 32));
}

fn compute_attenuation(frequency_mhz: f32) -> f32 {
  return params.physics.attenuation * pow(frequency_mhz, params.physics.attenuation_power);
}

// Returns G at first_mhz + n * step_mhz, for n from 0 to RUN - 1. The phase is relative to a delay of `reference_us`.
fn compute_element_response(element: Element, point: vec3f, reference_us: f32, first_mhz: f32, step_mhz: f32) -> array<vec2f, ${RUN}> {
  let physics = params.physics;
  let local = transform_to_element_frame(element, point.xz);
  let range = max(length(local), physics.min_distance);
  let wavenumber = TWO_PI * physics.slowness * min(first_mhz + ${RUN - 1} * step_mhz, physics.max_frequency_mhz);
  let node_count = count_height_nodes(point.y, range, wavenumber);
  // The response is 0 behind the baffle (local.y < 0).
  let segment_count = select(0, count_width_segments(range, wavenumber), local.y >= 0);
  let half_segment = physics.half_width / f32(max(segment_count, 1));
  let scale = half_segment * physics.half_height / (2 * PI * PI);
#if ATTENUATED
  let min_path = length(vec2f(range, max(abs(point.y) - physics.half_height, 0)));
  // The attenuation over `min_path` is applied exactly, after the sum. For the remaining distance, the attenuation
  // coefficient is interpolated linearly between the first and last frequency.
  let first_loss = compute_attenuation(first_mhz);
  let loss_step = (compute_attenuation(first_mhz + ${RUN - 1} * step_mhz) - first_loss) / ${RUN - 1};
#end

#for f in RUN
  var sum_${f} = vec2f();
#end
  var node = 0u;
  var segment = 0u;
  while segment < segment_count {
    // The rule is symmetric, so an iteration takes the nodes at +height and -height, as the components of a vec2f. A
    // central node is taken twice, at half its weight.
    let rule = quadrature[node_count * (node_count - 1) / 2 + node];
    let weight = select(rule.y, rule.y / 2, 2 * node + 1 == node_count);
    let height = rule.x * physics.half_height;
    let lens = height * physics.lens_curvature;
    let lens_path = height * lens / (1 + sqrt(1 + lens * lens));
    let offset_x = local.x + physics.half_width - f32(2 * segment + 1) * half_segment;
    let offset_y = point.y + vec2f(-height, height);
    let distance = max(sqrt(offset_y * offset_y + (offset_x * offset_x + local.y * local.y)), vec2f(physics.min_distance));
    let inverse_distance = 1 / distance;
    let sine = offset_x * inverse_distance;
    // The second term is the mean path added by the wavefront's curvature over the segment.
    let path = distance + half_segment * half_segment / 6 * (1 - sine * sine) * inverse_distance - lens_path;
    let delay_us = path * physics.slowness - reference_us;
    let half_transit_us = max(abs(sine), vec2f(1e-6)) * (half_segment * physics.slowness);

    var amplitude = scale * weight * inverse_distance / half_transit_us;
#if SOFT_BAFFLE
    amplitude *= local.y * inverse_distance;
#end
#if ATTENUATED
    amplitude *= exp(first_loss * (min_path - distance));
    let decay = exp(loss_step * (min_path - distance));
#else
    const decay = vec2f(1);
#end

    // The wave and the sinc's numerator are sinusoids in frequency, so both satisfy x[f + 1] = 2 cos(step) x[f] - x[f - 1].
    let frequencies_mhz = vec4f(first_mhz, first_mhz, step_mhz, step_mhz);
    let sincs = compute_phasors(frequencies_mhz * half_transit_us.xyxy);
    let waves = compute_phasors(-frequencies_mhz * delay_us.xyxy);
    let sinc_0 = sincs[1].xy;
    let sinc_1 = sincs[0].xy * sincs[1].zw + sincs[1].xy * sincs[0].zw;
    let step_real = decay * waves[0].zw;
    let step_imaginary = decay * waves[1].zw;
    let real_0 = amplitude * waves[0].xy;
    let imaginary_0 = amplitude * waves[1].xy;
    let real_1 = real_0 * step_real - imaginary_0 * step_imaginary;
    let imaginary_1 = real_0 * step_imaginary + imaginary_0 * step_real;
#for f in RUN
#if f >= 2
    let real_${f} = fma(2 * step_real, real_${f - 1}, -(decay * decay) * real_${f - 2});
    let imaginary_${f} = fma(2 * step_real, imaginary_${f - 1}, -(decay * decay) * imaginary_${f - 2});
    let sinc_${f} = fma(2 * sincs[0].zw, sinc_${f - 1}, -sinc_${f - 2});
#end
#for n in 2
    sum_${f} = fma(vec2f(sinc_${f}[${n}]), vec2f(real_${f}[${n}], imaginary_${f}[${n}]), sum_${f});
#end
#end

    node++;
    segment += u32(2 * node >= node_count);
    node = select(node, 0, 2 * node >= node_count);
  }

  return array(
#for f in RUN
#if ATTENUATED
    sum_${f} * exp(-compute_attenuation(first_mhz + ${f} * step_mhz) * min_path),
#else
    sum_${f},
#end
#end
  );
}
