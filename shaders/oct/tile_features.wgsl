// Computes 16 features of each selected tile: four statistics of four bands. Band 0 is the pixels, and bands 1 to 3 are
// the wavelet details H, V and D. For the values x of one band:
//   mean m = E[x], standard deviation s = sqrt(E[(x - m)^2]), kurtosis = E[(x - m)^4] / s^4, and the median
//
// Fast form: a workgroup processes one tile in workgroup memory, with one band in each component of a vec4f. The
// medians come from a radix select instead of a sort.
#include "include/tiles.wgsl"
#include "include/db4.wgsl"
#include "../include/workgroup_reduce.wgsl"

@group(0) @binding(1) var<storage, read_write> features: array<Features>;
@group(0) @binding(2) var<storage> frames: array<f32>;
@group(0) @binding(3) var<storage> selected: array<u32>;

const COUNTS = vec4u(TILE * TILE, BAND, BAND, BAND);
const STARTS = vec4u(0, TILE * TILE, TILE * TILE + BAND, TILE * TILE + 2 * BAND);
const DIGIT_BITS = 6u;
const DIGITS = 1u << DIGIT_BITS;

var<workgroup> histogram: array<atomic<u32>, 4 * DIGITS>;
// For each band: (the known leading bits of the median's key, the median's rank among the keys with those bits).
var<workgroup> median_search: array<vec2u, 4>;
var<workgroup> next_key: atomic<u32>;

fn combine_values(a: vec4f, b: vec4f) -> vec4f {
  return a + b;
}

// Returns each band's mean of (value - centre) ^ (2 ^ squarings), for `squarings` of 0, 1 or 2.
fn compute_moment(thread: u32, centre: vec4f, squarings: u32) -> vec4f {
  var sum = vec4f();
#for band in 4
  for (var index = thread; index < COUNTS[${band}]; index += ${THREADS}) {
    let deviation = values[STARTS[${band}] + index] - centre[${band}];
    let square = deviation * deviation;
    sum[${band}] += vec3f(deviation, square, square * square)[squarings];
  }
#end
  reduce_workgroup(thread, sum);
  return workgroupUniformLoad(&partial_results[0]) / vec4f(COUNTS);
}

// Maps a float to an unsigned integer with the same sort order.
fn encode_sort_key(value: f32) -> u32 {
  let bits = bitcast<u32>(value);
  return select(bits | 0x80000000, ~bits, bits >= 0x80000000);
}

fn decode_sort_key(key: u32) -> f32 {
  return bitcast<f32>(select(~key, key & 0x7fffffff, key >= 0x80000000));
}

// Radix select. Each iteration builds a histogram of the next DIGIT_BITS bits of the keys that match the known bits,
// and appends the digit whose bin contains the median's rank.
fn compute_medians(thread: u32) -> vec4f {
  if thread < 4 {
    median_search[thread] = vec2u(0, (COUNTS[thread] - 1) / 2);
  }
  var known_mask = 0u;
  for (var iteration = 1u; known_mask != 0xffffffff; iteration++) {
    let shift = 32 - min(iteration * DIGIT_BITS, 32);
    workgroupBarrier();
#for band in 4
    for (var index = thread; index < COUNTS[${band}]; index += ${THREADS}) {
      let key = encode_sort_key(values[STARTS[${band}] + index]);
      if (key & known_mask) == median_search[${band}].x {
        atomicAdd(&histogram[${band} * DIGITS + (key >> shift) % DIGITS], 1);
      }
    }
#end
    workgroupBarrier();
    if thread < 4 {
      let previous = median_search[thread];
      var below = 0u;
      for (var digit = 0u; digit < DIGITS; digit++) {
        if below <= previous.y {
          median_search[thread] = vec2u(previous.x | (digit << shift), previous.y - below);
        }
        below += atomicExchange(&histogram[thread * DIGITS + digit], 0);
      }
    }
    known_mask = 0xffffffffu << shift;
  }

  // Band 0 has an even count, so its median is the mean of the value found and the next one in sorted order.
  workgroupBarrier();
  var ties = 0.0;
  var above = 0u;
  for (var index = thread; index < COUNTS[0]; index += ${THREADS}) {
    let key = encode_sort_key(values[index]);
    ties += f32(key == median_search[0].x);
    above = max(above, select(0, ~key, key > median_search[0].x));
  }
  atomicMax(&next_key, above);
  let tied = reduce_workgroup(thread, vec4f(ties)).x > f32(median_search[0].y + 1);
  let next = select(~atomicLoad(&next_key), median_search[0].x, tied);
  return vec4f((decode_sort_key(median_search[0].x) + decode_sort_key(next)) / 2, decode_sort_key(median_search[1].x), decode_sort_key(median_search[2].x), decode_sort_key(median_search[3].x));
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
  if selected[get_tile_index(tile)] == 0 {
    return;
  }
  for (var index = thread; index < TILE * TILE; index += ${THREADS}) {
    values[index] = 255 * frames[get_pixel_index(tile, index % TILE, index / TILE)];
  }
  transform_tile(thread);
  let mean = compute_moment(thread, vec4f(), 0);
  let variance = compute_moment(thread, mean, 1);
  // A band of a striped tile can have zero variance; its kurtosis is then 0.
  let kurtosis = compute_moment(thread, mean, 2) / max(variance * variance, vec4f(1e-12));
  let by_band = transpose(mat4x4f(mean, sqrt(variance), kurtosis, compute_medians(thread)));
  if thread == 0 {
    features[get_tile_index(tile)] = Features(by_band[0], by_band[1], by_band[2], by_band[3]);
  }
}
