// Delay computation and interpolation of channel data. Points lie on columns, which are image columns or scan lines.
// Lengths are in millimetres.
#include "../../include/params.wgsl"
#include "../../include/complex.wgsl"
#include "../../include/element.wgsl"
#include "../../include/integer.wgsl"
#include "../../include/transmit_chunk.wgsl"
#option COMPLEX: boolean
#option CUBIC: boolean
// Whether the focused beams form several focal zones, or travel at an angle to their scan lines.
#option BEAMS: boolean

const PLANE = 0u;
const DIVERGING = 1u;
const FOCUSED = 2u;

struct Wavefront {
  // A spherical wave's source or focus. Time zero is when the wave passes this point.
  point: vec2f,
  direction: vec2f,
  // 0 for a plane wave, 1 for a diverging one, 2 for a focused one.
  form: u32,
  // The first sample's time, in samples.
  start: f32,
  // The element on channel 0.
  first_receiver: u32,
  weight: f32,
  // The lateral distance spacing.x + spacing.y * z at which a focused beam's weight reaches 0, with z in mm beyond the
  // focus. It is the distance to the adjacent beam, and (0, 0) for a wave that covers the full image.
  spacing: vec2f,
}

struct Column {
  // Row r lies at origin + r * step.
  origin: vec2f,
  step: vec2f,
  // The half-open range of the transmits that are summed in this column.
  first_transmit: u32,
  end_transmit: u32,
}

struct Params {
  rows: u32,
  columns: u32,
  frames: u32,
  channels: u32,
  samples: u32,
  // The sampling rate over the speed of sound.
  samples_per_mm: f32,
  // The demodulation carrier of IQ data: (cycles per sample, phase in cycles at the first sample).
  carrier: vec2f,
  // Depth divided by aperture width. 0 selects the full aperture.
  f_number: f32,
  // The window is 1 out to `flat` of the half aperture, then falls as a cosine to `pedestal`.
  flat: f32,
  pedestal: f32,
  // Only delay_channels reads this.
  first_element: u32,
}

alias Value = ${COMPLEX ? 'vec2f' : 'f32'};

// [transmit][channel][sample][frame].
@group(0) @binding(2) var<storage> channel_data: array<Value>;
@group(0) @binding(3) var<storage> elements: array<Element>;
// One for each transmit.
@group(0) @binding(4) var<storage> waves: array<Wavefront>;
@group(0) @binding(5) var<storage> columns: array<Column>;
// The transmits in `channel_data`. A chunk with first = 0 resets the sums.
@group(0) @binding(6) var<storage> chunk: TransmitChunk;
#if BEAMS

// A focused beam's own geometry. Its Wavefront's direction is then that of its scan line.
struct Beam {
  // The direction from the aperture's centre to the focus.
  axis: vec2f,
  // The distance left.x + left.y * z to the adjacent beam's axis, with z in mm beyond the focus; (0, 0) if there is none.
  left: vec2f,
  right: vec2f,
  // The interval of z that the beam's focal zone covers.
  zone: vec2f,
  // Replaces FOCAL_CONE.
  cone: f32,
}

// One for each transmit.
@group(0) @binding(7) var<storage> beams: array<Beam>;

// Adjacent zones are blended linearly over this length.
const ZONE_BLEND_MM = 1.0;
#end

// A focused wave is modelled as spherical inside a double cone through its focus. This is the cosine of its half angle.
const FOCAL_CONE = 0.97;

// Returns the signed distance in mm that `wave` travels from its time zero until it reaches `point`.
fn compute_transmit_path(transmit: u32, wave: Wavefront, point: vec2f) -> f32 {
  let axial_distance = dot(point - wave.point, ${BEAMS ? 'beams[transmit].axis' : 'wave.direction'});
  let distance = length(point - wave.point);
  // In the focal plane, the spherical model jumps from -distance to +distance. Outside the cone, a linear ramp replaces
  // it.
  let focused = sign(axial_distance) * min(distance, abs(axial_distance) / ${BEAMS ? 'beams[transmit].cone' : 'FOCAL_CONE'});
  return select(select(focused, distance, wave.form == DIVERGING), axial_distance, wave.form == PLANE);
}

fn compute_transmit_weight(transmit: u32, wave: Wavefront, point: vec2f) -> f32 {
  let local = transform_to_element_frame(Element(wave.point, wave.direction), point);
#if !BEAMS
  let beam_weight = 1 - abs(local.x) / max(wave.spacing.x + wave.spacing.y * local.y, 1e-6);
  return wave.weight * select(1, max(beam_weight, 0), wave.spacing.x > 0);
#else
  let beam = beams[transmit];
  let beam_local = transform_to_element_frame(Element(wave.point, beam.axis), point);
  let is_right = beam_local.x > 0;
  let is_outermost = select(beam.left.x, beam.right.x, is_right) == 0;
  // An outermost beam has full weight up to its scan line, and then falls as it does on its inner side.
  let gap = select(beam.left, beam.right, is_right != is_outermost);
  let offset = select(abs(beam_local.x), min(abs(beam_local.x), select(-local.x, local.x, is_right)), is_outermost);
  // The ramp is slightly steeper than the gap, so that rounding gives no weight to a beam on its neighbour's axis.
  let beam_weight = saturate(1.01 - 1.02 * offset / max(gap.x + gap.y * beam_local.y, 1e-6));
  let zone_weight = saturate(0.5 + min(local.y - beam.zone.x, beam.zone.y - local.y) / ZONE_BLEND_MM);
  return wave.weight * zone_weight * select(1, beam_weight, gap.x > 0);
#end
}

// Returns (numerator, denominator) of the cone position 2 * f_number * |x| / z, with (x, z) in the element's
// coordinates. The ratio is 1 on the boundary of the acceptance cone. Comparing the two parts avoids a division.
fn compute_cone_position(element: Element, point: vec2f) -> vec2f {
  let local = transform_to_element_frame(element, point);
  return vec2f(2 * params.f_number * abs(local.x), max(local.y, 1e-6));
}

// The sample indices, weights and carrier phasor that interpolate a trace at one position. All frames share them.
struct Interpolation {
  indices: vec4u,
  weights: vec4f,
  rotation: vec2f,
}

fn compute_interpolation(trace: u32, position: f32) -> Interpolation {
  let last = f32(params.samples - 1);
  let integer_position = floor(position);
  let t = position - integer_position;
#if CUBIC
  // Catmull-Rom.
  let weights = 0.5 * (vec4f(0, 2, 0, 0) + t * (vec4f(-1, 0, 1, 0) + t * (vec4f(2, -5, 4, -1) + t * vec4f(-1, 3, -3, 1))));
#else
  let weights = vec4f(0, 1 - t, t, 0);
#end
  let samples = vec4u(clamp(convert_to_i32(integer_position) + vec4i(-1, 0, 1, 2), vec4i(0), vec4i(i32(params.samples) - 1)));
  return Interpolation(
    (trace * params.samples + samples) * params.frames,
    select(vec4f(), weights, position >= 0 && position <= last),
    compute_phasor(params.carrier.x * position + params.carrier.y),
  );
}

fn interpolate_frame(interpolation: Interpolation, frame: u32) -> vec2f {
  var value = interpolation.weights.y * channel_data[interpolation.indices.y + frame] + interpolation.weights.z * channel_data[interpolation.indices.z + frame];
#if CUBIC
  value += interpolation.weights.x * channel_data[interpolation.indices.x + frame] + interpolation.weights.w * channel_data[interpolation.indices.w + frame];
#end
  return ${COMPLEX ? 'multiply_complex(value, interpolation.rotation)' : 'vec2f(value, 0)'};
}
