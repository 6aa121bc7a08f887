// pool.wgsl, spread.wgsl and max_pool_backward.wgsl for a CPU driver:
//   destination = gate * (scale * resampled source + addend) + previous destination
// A workgroup makes one block of channels of 8 pixels, in two rows if the destination is the larger tensor. Pixels past the
// image are computed from zero padding, and so stay zero.
#include "include/vector_tensor.wgsl"
// `copy` keeps the size. `repeat` and `unpool` double it; `unpool` writes to the first maximum of each 2 x 2 block of
// `operand`. The others halve it; `subsample` takes one pixel of each block.
#option MODE: 'copy' | 'repeat' | 'unpool' | 'sum' | 'maximum' | 'subsample'
// `operand` is added.
#option ADDEND: boolean
#option GATED: boolean
#option ACCUMULATE: boolean

struct Params {
  source: Shape,
  destination: Shape,
  // The pixel that `subsample` takes.
  phase: vec2u,
  block_count: u32,
  scale: f32,
  gate_slope: f32,
  zero: u32,
}

@group(0) @binding(1) var<storage, read_write> destination: array<vec4f>;
@group(0) @binding(2) var<storage> source: array<vec4f>;
#if GATED
@group(0) @binding(3) var<storage> gate: array<vec4f>;
#end
#if ADDEND || MODE === 'unpool'
@group(0) @binding(4) var<storage> operand: array<vec4f>;
#end

// A step reads READ_SIDE x READ_SIDE pixels, and writes WRITE_SIDE x WRITE_SIDE.
#let WRITE_SIDE = MODE === 'repeat' || MODE === 'unpool' ? 2 : 1
#let READ_SIDE = MODE === 'sum' || MODE === 'maximum' ? 2 : 1
#let SOURCE_STRIDE = MODE === 'subsample' ? 2 : READ_SIDE
#let STEPS = 8 / WRITE_SIDE

fn find_maximum(a: f32, b: f32) -> f32 {
  return select(b, a, a > b);
}

@compute @workgroup_size(${LANES})
fn main(@builtin(subgroup_invocation_id) lane: u32, @builtin(workgroup_id) group: vec3u) {
  ${LANE_TESTS}
  let image = group.z / params.block_count;
  let block = group.z - image * params.block_count;
  let position = vec2u(${STEPS} * group.x, group.y);
  let first_source = ${SOURCE_STRIDE} * position + params.phase;
#for y in 2
  let source_${y} = locate_pixel(params.source, block, get_pixel_index(params.source, image, first_source.x, first_source.y + ${y}));
  let row_${y} = locate_pixel(params.destination, block, get_pixel_index(params.destination, image, ${WRITE_SIDE} * position.x, ${WRITE_SIDE} * position.y + ${y}));
#end

#for step in STEPS
#for v in BLOCK_VECTORS
#let n = `${step}_${v}`
#let getOffset = (i: number, stride: number) => 4 * (stride * step + (i & 1)) + LANE_VEC4S * v
#for i in READ_SIDE ** 2
  ${loadVector(`input_${n}_${i}`, 'source', `source_${i >> 1}`, getOffset(i, SOURCE_STRIDE))}
#end
#if MODE === 'maximum'
  var resampled_${n} = find_maximum(find_maximum(input_${n}_0, input_${n}_1), find_maximum(input_${n}_2, input_${n}_3));
#else
  var resampled_${n} = params.scale * (${listItems(READ_SIDE ** 2, (i) => `input_${n}_${i}`).join(' + ')});
#end
#for i in (ADDEND || MODE === 'unpool' ? WRITE_SIDE ** 2 : 0)
  ${loadVector(`operand_${n}_${i}`, 'operand', `row_${i >> 1}`, getOffset(i, WRITE_SIDE))}
#end
#if MODE === 'unpool'
  let largest_${n} = find_maximum(find_maximum(operand_${n}_0, operand_${n}_1), find_maximum(operand_${n}_2, operand_${n}_3));
#end
#for i in WRITE_SIDE ** 2
#let m = `${n}_${i}`
  var value_${m} = resampled_${n}${ADDEND ? ` + operand_${m}` : ''};
#if MODE === 'unpool'
  value_${m} = select(0, value_${m}, operand_${m} == largest_${n});
  resampled_${n} = select(resampled_${n}, 0, operand_${m} == largest_${n});
#end
#if GATED
  ${loadVector(`gate_${m}`, 'gate', `row_${i >> 1}`, getOffset(i, WRITE_SIDE))}
  value_${m} = select(value_${m} * params.gate_slope, value_${m}, gate_${m} > 0);
#end
#if ACCUMULATE
  ${loadVector(`previous_${m}`, 'destination', `row_${i >> 1}`, getOffset(i, WRITE_SIDE))}
  value_${m} += previous_${m};
#end
#end
#end
#end

#let getValue = (x: number, y: number, v: number) => `value_${Math.floor(x / WRITE_SIDE)}_${v}_${2 * y + (x % WRITE_SIDE)}`
  ${endBlock(listItems(8 * WRITE_SIDE * BLOCK_VECTORS, (i) => getValue(i & 7, (i >> 3) % WRITE_SIDE, Math.floor(i / (8 * WRITE_SIDE)))), 'destination[0].x')}
#for y in WRITE_SIDE
#for x in 8
#for v in BLOCK_VECTORS
  ${storeVector(getValue(x, y, v), 'destination', `row_${y}`, 4 * x + LANE_VEC4S * v)}
#end
#end
#end
}
