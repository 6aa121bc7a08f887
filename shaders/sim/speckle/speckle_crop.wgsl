// Extracts training crops from a pool of rendered frames, and upscales them as a viewer or an export does. Each frame
// of each crop has a separate source, so a crop can show moving tissue, a repeated frame, or unrelated frames.
#include "../../include/params.wgsl"
#option THREADS: number

// The crop's pixel p shows the pool's frame `source` at origin + step * p.
struct FrameCrop {
  source: u32,
  // 0 is the nearest pixel, 1 is bilinear, and 2 is Catmull-Rom.
  interpolation: u32,
  origin: vec2f,
  step: vec2f,
  // Within this disc (x, y, radius), p is rotated by 180 degrees about the crop's centre, which gives different anatomy
  // with the same speckle statistics.
  replaced_disc: vec3f,
}

struct Params {
  size: vec2u,
  pool_size: vec2i,
  frame_count: u32,
}

@group(0) @binding(1) var<storage> crops: array<FrameCrop>;
@group(0) @binding(2) var<storage> pool_instances: array<f32>;
@group(0) @binding(3) var<storage> pool_means: array<f32>;
@group(0) @binding(4) var<storage> pool_interfaces: array<f32>;
@group(0) @binding(5) var<storage, read_write> inputs: array<f32>;
// These two are written for the middle frame only.
@group(0) @binding(6) var<storage, read_write> targets: array<f32>;
@group(0) @binding(7) var<storage, read_write> interfaces: array<f32>;

fn get_pool_index(source: u32, pixel: vec2i) -> i32 {
  let clamped = clamp(pixel, vec2i(), params.pool_size - 1);
  return (i32(source) * params.pool_size.y + clamped.y) * params.pool_size.x + clamped.x;
}

// The weights of the pixels at -1, 0, 1 and 2, for a position t between 0 and 1.
fn compute_weights(interpolation: u32, t: f32) -> vec4f {
  let cubic = vec4f(((2 - t) * t - 1) * t, (3 * t - 5) * t * t + 2, ((4 - 3 * t) * t + 1) * t, (t - 1) * t * t) / 2;
  return select(vec4f(0, 1 - t, t, 0), cubic, interpolation == 2);
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= params.size.x {
    return;
  }
  let crop = crops[id.z];
  var pixel = vec2f(id.xy);
  pixel = select(pixel, vec2f(params.size - 1) - pixel, distance(pixel, crop.replaced_disc.xy) < crop.replaced_disc.z);
  let position = crop.origin + crop.step * pixel;
  let nearest = get_pool_index(crop.source, vec2i(floor(position + 0.5)));
  var grey = vec2f(pool_instances[nearest], pool_means[nearest]);
  if crop.interpolation > 0 {
    let column_weights = compute_weights(crop.interpolation, fract(position.x));
    let row_weights = compute_weights(crop.interpolation, fract(position.y));
    grey = vec2f();
    for (var tap = 0; tap < 16; tap++) {
      let index = get_pool_index(crop.source, vec2i(floor(position)) + vec2i(tap & 3, tap >> 2) - 1);
      grey += column_weights[tap & 3] * row_weights[tap >> 2] * vec2f(pool_instances[index], pool_means[index]);
    }
  }
  grey = saturate(grey);

  let offset = id.y * params.size.x + id.x;
  let frame_pixels = params.size.x * params.size.y;
  inputs[id.z * frame_pixels + offset] = round(255 * grey.x) / 255;
  if id.z % params.frame_count == params.frame_count / 2 {
    targets[id.z / params.frame_count * frame_pixels + offset] = grey.y;
    interfaces[id.z / params.frame_count * frame_pixels + offset] = pool_interfaces[nearest];
  }
}
