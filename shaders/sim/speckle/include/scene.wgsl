// One scene of the fast speckle model. A phantom is convolved with a point spread function (PSF) on a grid of beams,
// filtered as in a scanner, and scan-converted to a screen, in one or more frames. An instance is one random
// realization of the speckle, and a look is one independent acquisition within a frame. Lengths are in pixels of the
// beam grid. Amplitudes are linear, with tissue near 1.
#include "../../../include/params.wgsl"
#include "patch.wgsl"
#option THREADS: number

// A Gaussian displacement, shift * exp(-|(p - centre) / radii|^2). It models irregular outlines, foveal pits and
// drusen.
struct Bump {
  centre: vec2f,
  radii: vec2f,
  shift: vec2f,
}

struct WireRow {
  first: vec2f,
  spacing: vec2f,
  count: f32,
  amplitude: f32,
}

// The rotated, stretched lattice of a smooth random field. The field's autocorrelation has a sigma of 0.7 cells.
struct Lattice {
  axis: vec2f,
  cell_size: vec2f,
}

// A gain of gain_db * v, where v is a random field of unit variance.
struct Mottle {
  lattice: Lattice,
  gain_db: f32,
  // v becomes v + skew * (v^2 - 1): positive values give thin bright lines on an even background.
  skew: f32,
  // If sharpness > 0, v becomes saturate(0.5 + sharpness * (v - threshold)): irregular organs and vessels.
  threshold: f32,
  sharpness: f32,
  // From 0 to 1: how far the mottle is confined to random regions.
  patchiness: f32,
}

struct SpecklePhantom {
  background: Patch,
  // (slope, curvature): patches move up by slope * x + curvature * x^2, with x measured from the centre of the grid.
  bend: vec2f,
  // A grid pixel's width over its height. Everything but the wires is positioned in square pixels of that height.
  pixel_aspect: f32,
  // Four random fields: two displace the tissue by warp_px RMS, one cuts gaps into patches, one confines mottles.
  warp_lattice: Lattice,
  warp_px: f32,
  // Applies to each patch with the weight Patch.texture; `mottles` apply everywhere.
  texture: Mottle,
  patch_count: u32,
  bump_count: u32,
  wire_row_count: u32,
  mottle_count: u32,
  patches: array<Patch, 64>,
  bumps: array<Bump, 12>,
  wire_rows: array<WireRow, 12>,
  mottles: array<Mottle, 8>,
}

// One axis of the symmetric PSF; taps[0] is the peak. The squares of the taps from -radius to radius sum to 1.
struct PsfAxis {
  radius: i32,
  taps: array<f32, 28>,
}

struct SpeckleProbe {
  lateral: PsfAxis,
  axial: PsfAxis,
  // The correlation of the echoes of neighbouring rows.
  row_correlation: f32,
  // The probability that a pixel holds a scatterer.
  occupancy: f32,
  // The standard deviation of the logarithm of the local power, which varies where scatterers are sparse.
  clumping: f32,
  // The RMS amplitudes of noise that the PSF filters, and of noise that is independent in each pixel.
  noise_floor: f32,
  white_noise: f32,
  // In radians per row. If it is not 0, the display shows the rectified RF signal instead of its envelope.
  carrier: f32,
  // Independent looks. Compounding averages their powers; persistence (has_persistence = 1) averages their greys.
  look_count: u32,
  has_persistence: u32,
  // The difference in slope, in rows per column, between the lateral PSFs of consecutive looks.
  steering: f32,
  // The correlation of the scatterers of consecutive frames.
  frame_correlation: f32,
  // Scales the speckle's contrast: 1 keeps it, and 0 removes it. Averaging N more images leaves 1 / sqrt(N).
  speckle: f32,
  // Grains and streaks larger than the PSF, from lower frequencies and off-axis echoes. They are in the instance only.
  coarse_speckle: array<Mottle, 2>,
  // Grey is g = (tissue_grey + dB / range_db) ^ gamma, moved towards smoothstep(g) by the fraction s_curve.
  tissue_grey: f32,
  range_db: f32,
  gamma: f32,
  s_curve: f32,
}

// A scanner's filters, on the grid of beams. With fine = blur(grey, fine_sigma) and coarse = blur(grey, coarse_sigma),
// the result is mix(fine, fine smoothed along its local orientation, streak_weight), plus enhancement times its
// difference from coarse.
struct ScannerFilter {
  is_enabled: u32,
  fine_sigma: vec2f,
  coarse_sigma: vec2f,
  enhancement: f32,
  streak_weight: f32,
  // The distance between the samples that find the orientation, and between those that are averaged along it.
  streak_step: vec2f,
}

// At time t, in frames from the middle one, the screen shows what the middle frame has at
//   p + t * (velocity + t * acceleration + wave_amplitude * sin(dot(wave_number, p) + wave_phase)).
struct Motion {
  velocity: vec2f,
  acceleration: vec2f,
  wave_amplitude: vec2f,
  wave_number: vec2f,
  wave_phase: f32,
}

// A solid or dashed line, or a line of random glyphs, drawn over the scan.
struct Graphic {
  centre: vec2f,
  axis: vec2f,
  half_size: vec2f,
  // The first dash_fraction of each period is drawn.
  period_px: f32,
  dash_fraction: f32,
  // If it is not 0, the graphic is divided into squares of this side, each of which is drawn with probability 0.5.
  glyph_cell_px: f32,
  grey: f32,
}

struct SpeckleScreen {
  scanner_filter: ScannerFilter,
  // The (cosine, sine) of the screen's rotation relative to the beam grid, and screen pixels per grid pixel.
  axis: vec2f,
  zoom: vec2f,
  // The distance in screen pixels from the screen's centre to a sector's apex, or 0 for parallel beams.
  apex_px: f32,
  // At 1 the instance is interpolated linearly between beams; larger values approach the nearest beam.
  beam_sharpness: f32,
  // Four samples this far apart are averaged.
  smoothing: vec2f,
  motion: Motion,
  // A second gamma, after the filters, and the speckle's deviation before it, which shifts the mean under that gamma.
  gamma: f32,
  speckle_deviation: f32,
  // The deviation of a video grabber's noise, in grey from 0 to 1.
  grabber_noise: f32,
  // The instance is rounded to multiples of this many grey levels.
  level_step: f32,
  // A block's quantisation step is jpeg_step * (1 + jpeg_slope * (u + v)) grey levels, at frequencies u and v.
  // A jpeg_step of 0 is no compression. Blocks start jpeg_shift pixels before the screen.
  jpeg_step: f32,
  jpeg_slope: f32,
  jpeg_shift: vec2i,
  // Outside `view`, the screen shows view.added_amplitude or, with is_view_mirrored, the scan reflected in the view's
  // edge, as in a masked frame.
  view: Patch,
  is_view_mirrored: u32,
  graphic_count: u32,
  graphics: array<Graphic, 6>,
}

struct SpeckleScene {
  // The random key of its scatterers.
  key: vec2u,
  // The size of the grid of beams.
  extent: vec2i,
  probe: SpeckleProbe,
  screen: SpeckleScreen,
  phantom: SpecklePhantom,
}

struct Params {
  size: vec2i,
  // The number of elements that each plane occupies in every intermediate buffer.
  slot_length: i32,
  // The intermediate buffers hold one chunk of scenes, which starts at this index.
  first_scene: u32,
  frame_count: u32,
  max_look_count: u32,
}

@group(0) @binding(1) var<storage> scenes: array<SpeckleScene>;

// One frame of one scene. `index` is its index among all frames of the chunk.
struct SceneFrame {
  index: u32,
  scene: u32,
  frame: u32,
}

fn get_scene_frame(index: u32) -> SceneFrame {
  return SceneFrame(index, params.first_scene + index / params.frame_count, index % params.frame_count);
}

// A beam pixel is (this instance's grey, the mean grey of all instances). Pixels outside the grid are clamped to it.
fn get_beam_index(scene_frame: SceneFrame, pixel: vec2i) -> i32 {
  let extent = scenes[scene_frame.scene].extent;
  let clamped = clamp(pixel, vec2i(), extent - 1);
  return i32(scene_frame.index) * params.slot_length + clamped.y * extent.x + clamped.x;
}

fn get_screen_index(scene_frame: SceneFrame, pixel: vec2i) -> i32 {
  return (i32(scene_frame.scene * params.frame_count + scene_frame.frame) * params.size.y + pixel.y) * params.size.x + pixel.x;
}
