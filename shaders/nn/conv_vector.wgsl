// One pass of a 3 x 3 convolution, over INPUTS of its input channels, for a CPU driver:
//   destination = activation(weights * source + resumed destination + bias), or if GATED,
//   destination = gate * (weights * source) + resumed destination
//
// Fast form: a workgroup makes 4 x 2 pixels of OUTPUTS channels. Winograd's F(4, 3) along rows and F(2, 3) along columns
// (Lavin and Gray, 2016) need 6 x 4 products for them instead of 72:
//   outputs = A' (sum over input channels of (G weights) . (B' inputs))
// transform_weights.wgsl applies G. Each product is a matrix times a vector of channels, which takes no broadcasts: lane l
// multiplies the input of lane l ^ k, for k from 0 to 3, and its sum j belongs to the output of lane l ^ 4 j.
#include "include/vector_tensor.wgsl"
// Each is 4 or 16.
#option INPUTS: number
#option OUTPUTS: number
#option GATED: boolean
// The kernel is its centre tap, so each pixel is a point of its own, with no transforms.
#option POINTWISE: boolean

struct Params {
  source: Shape,
  destination: Shape,
  first_input: u32,
  // In vec4s: the pass's first weight, and the distance to that of the next block of outputs.
  first_weight: u32,
  weight_stride: u32,
  row_tile_count: u32,
  // Position p is stored at output_stride * p + phase. A transposed convolution is four phases of stride 2.
  phase: vec2u,
  output_stride: u32,
  // All ones to add the destination, and otherwise 0.
  resumed_mask: u32,
  // 0 if no bias is added.
  bias_vec4_count: u32,
  // The slope below zero of the activation, or of the one whose derivative `gate` gives.
  slope: f32,
  // Multiplies the resumed destination where `gate` is not positive.
  resumed_slope: f32,
  zero: u32,
}

@group(0) @binding(1) var<storage, read_write> destination: array<vec4f>;
@group(0) @binding(2) var<storage> source: array<vec4f>;
@group(0) @binding(3) var<storage> weights: array<vec4f>;
#if GATED
@group(0) @binding(4) var<storage> gate: array<vec4f>;
#else
@group(0) @binding(5) var<storage> bias: array<vec4f>;
#end

// A vector of 4 channels repeats them in all its vec4s.
#let INPUT_VEC4S = Math.min(INPUTS, LANES) / 4
#let OUTPUT_VEC4S = Math.min(OUTPUTS, LANES) / 4
#let WEIGHT_VEC4S = Math.max(INPUT_VEC4S, OUTPUT_VEC4S)
#let INPUT_VECTORS = Math.ceil(INPUTS / LANES)
#let OUTPUT_VECTORS = Math.ceil(OUTPUTS / LANES)
#let SUMS = Math.min(INPUT_VEC4S, OUTPUT_VEC4S)
// Points that are summed together, so that 8 sums are independent.
#let GROUP = OUTPUT_VECTORS * SUMS > 2 ? 2 : 4
#let POINT_VEC4S = (INPUTS * OUTPUTS) / 4

@compute @workgroup_size(${LANES})
fn main(@builtin(subgroup_invocation_id) lane: u32, @builtin(workgroup_id) group: vec3u) {
  ${LANE_TESTS}
  let image = group.z / params.row_tile_count;
  let corner = vec2u(4, 2) * vec2u(group.x, group.z - image * params.row_tile_count);
  let first_source = get_window_origin(params.source, image, corner.x, corner.y);
  var weight_index = params.first_weight + group.y * params.weight_stride;

  // A pixel outside the image gets the address of one inside it, which is stored later and so overwrites it.
  let last_offset = vec2u(params.source.width, params.source.height) - 1 - corner;
  let first_pixel = params.output_stride * corner + params.phase;
  let first_output = locate_pixel(params.destination, group.y, get_pixel_index(params.destination, image, first_pixel.x, first_pixel.y));
#for o in (GATED ? 0 : OUTPUT_VECTORS)
  let bias_index_${o} = 4 * group.y + ${LANE_VEC4S * o};
  ${declareLanes(`stored_bias_${o}`, OUTPUT_VEC4S, (i) => `bias[min(bias_index_${o} + ${i}, params.destination.channels / 4 - 1)]`)}
  let bias_${o} = select(0, stored_bias_${o}, bias_index_${o} + lane / 4 % ${OUTPUT_VEC4S} < params.bias_vec4_count);
#end
  // The destination is loaded beside the source, even if it is not resumed, so that all their cache misses overlap.
#for y in 2
#for x in 4
  let index_${y}_${x} = bound_index(first_output + 4 * params.output_stride * (min(${y}, last_offset.y) * params.destination.row_pixels + min(${x}, last_offset.x)));
#for o in OUTPUT_VECTORS
#let m = `${y}_${o}_${x}`
  ${loadVector(`stored_${m}`, 'destination', `index_${y}_${x}`, LANE_VEC4S * o, OUTPUT_VEC4S)}
  let resumed_${m} = bitcast<f32>(bitcast<u32>(stored_${m}) & params.resumed_mask)${GATED ? '' : ` + bias_${o}`};
#if GATED
  ${loadVector(`gate_${m}`, 'gate', `index_${y}_${x}`, LANE_VEC4S * o, OUTPUT_VEC4S)}
#end
#end
#end
#end
#let listOutputs = (prefix: string) => listItems(8 * OUTPUT_VECTORS, (i) => `${prefix}_${i & 1}_${i >> 3}_${(i >> 1) & 3}`)
  ${endBlock([...listOutputs('resumed'), ...(GATED ? listOutputs('gate') : [])], 'destination[0].x')}

#for y in 4
  let row_${y} = bound_index(locate_pixel(params.source, params.first_input / 16, first_source + ${y} * params.source.row_pixels) + params.first_input % 16 / 4);
#for v in INPUT_VECTORS
#let n = `${y}_${v}`
#for x in 6
  ${loadVector(`input_${n}_${x}`, 'source', `row_${y}`, 4 * x + LANE_VEC4S * v, INPUT_VEC4S)}
#end
#if !POINTWISE
  // B' along the row.
  let even_a_${n} = fma(-4.0, input_${n}_2, input_${n}_4);
  let odd_a_${n} = fma(-4.0, input_${n}_1, input_${n}_3);
  let even_b_${n} = input_${n}_4 - input_${n}_2;
  let odd_b_${n} = input_${n}_3 - input_${n}_1;
  let column_${n}_0 = fma(4.0, input_${n}_0 - input_${n}_2, even_b_${n});
  let column_${n}_1 = even_a_${n} + odd_a_${n};
  let column_${n}_2 = even_a_${n} - odd_a_${n};
  let column_${n}_3 = fma(2.0, odd_b_${n}, even_b_${n});
  let column_${n}_4 = fma(-2.0, odd_b_${n}, even_b_${n});
  let column_${n}_5 = fma(-4.0, odd_b_${n}, input_${n}_5 - input_${n}_3);
#end
#end
#end

#if !POINTWISE
  ${endBlock(listItems(24 * INPUT_VECTORS, (i) => `column_${i & 3}_${Math.floor(i / 24)}_${(i >> 2) % 6}`), 'destination[0].x')}
#end

#for x in (POINTWISE ? 2 : 6)
  // LLVM's compile time is quadratic in the loads that share an index, so each column has its own.
  let weights_${x} = bound_index(weight_index);
  weight_index = weights_${x} + ${POINTWISE ? 0 : 4 * POINT_VEC4S} + params.zero;
#for v in INPUT_VECTORS
#for y in 4
#let column = (row: number) => `column_${row}_${v}_${x}`
  // B' along the column. If POINTWISE, the points are the pixels of the tile's row x.
  let point_${x}_${y}_${v} = ${POINTWISE ? `input_${x + 1}_${v}_${y + 1}` : [`${column(0)} - ${column(2)}`, `${column(1)} + ${column(2)}`, `${column(2)} - ${column(1)}`, `${column(3)} - ${column(1)}`][y]};
#end
#end
#for firstPoint in 4 / GROUP
#for i in GROUP * OUTPUT_VECTORS * SUMS
  var sum_${x}_${firstPoint * GROUP * OUTPUT_VECTORS * SUMS + i} = 0.0;
#end
#for v in INPUT_VECTORS
#for step in 4
#for member in GROUP
#let [y, k] = [firstPoint * GROUP + member, step ^ (step >> 1)]
  // k follows the Gray code, so that each vector is shuffled once.
  let value_${x}_${y}_${v}_${step} = ${step ? shuffleXor(`value_${x}_${y}_${v}_${step - 1}`, step & -step) : `point_${x}_${y}_${v}`};
  {
    let value = value_${x}_${y}_${v}_${step};
#for i in OUTPUT_VECTORS * SUMS
#let sum = `sum_${x}_${y * OUTPUT_VECTORS * SUMS + i}`
    ${loadVector(`weight_${i}`, 'weights', `weights_${x}`, (POINTWISE ? 0 : y * POINT_VEC4S) + ((4 * v + k) * OUTPUT_VECTORS * SUMS + i) * WEIGHT_VEC4S, WEIGHT_VEC4S)}
    ${sum} = ${v + k ? `fma(value, weight_${i}, ${sum})` : `value * weight_${i}`};
#end
  }
#end
#end
#end
#for member in GROUP
#for o in OUTPUT_VECTORS
#let y = firstPoint * GROUP + member
  let product_${x}_${y}_${o} = ${listItems(SUMS, (j) => shuffleXor(`sum_${x}_${(y * OUTPUT_VECTORS + o) * SUMS + j}`, 4 * j)).join(' + ')};
#end
#end
#end
#for o in (POINTWISE ? 0 : OUTPUT_VECTORS)
  // A' along the column.
  let reduced_0_${o}_${x} = product_${x}_0_${o} + product_${x}_1_${o} + product_${x}_2_${o};
  let reduced_1_${o}_${x} = product_${x}_1_${o} - product_${x}_2_${o} + product_${x}_3_${o};
#end
#if !POINTWISE
  ${endBlock(listItems(2 * OUTPUT_VECTORS, (i) => `reduced_${i & 1}_${i >> 1}_${x}`), 'destination[0].x')}
#end
#end

#for y in 2
#for o in OUTPUT_VECTORS
#let n = `${y}_${o}`
#if POINTWISE
#for x in 4
  let output_${n}_${x} = product_${y}_${x}_${o};
#end
#else
  // A' along the row.
  let sum_a_${n} = reduced_${n}_1 + reduced_${n}_2;
  let difference_a_${n} = reduced_${n}_1 - reduced_${n}_2;
  let sum_b_${n} = reduced_${n}_3 + reduced_${n}_4;
  let difference_b_${n} = reduced_${n}_3 - reduced_${n}_4;
  let output_${n}_0 = reduced_${n}_0 + sum_a_${n} + sum_b_${n};
  let output_${n}_1 = fma(2.0, difference_b_${n}, difference_a_${n});
  let output_${n}_2 = fma(4.0, sum_b_${n}, sum_a_${n});
  let output_${n}_3 = fma(8.0, difference_b_${n}, difference_a_${n}) + reduced_${n}_5;
#end
#for x in 4
#let m = `${n}_${x}`
  // With 4 outputs, each vec4 of lanes has the sums of its own 4 inputs.
  let total_${m} = ${listItems(INPUT_VEC4S / SUMS, (j) => shuffleXor(`output_${m}`, 4 * j)).join(' + ')};
#if GATED
  let value_${m} = select(fma(total_${m}, params.slope, resumed_${m} * params.resumed_slope), total_${m} + resumed_${m}, gate_${m} > 0);
#else
  let linear_${m} = total_${m} + resumed_${m};
  // Unlike `max`, this is one instruction.
  let value_${m} = select(linear_${m} * params.slope, linear_${m}, linear_${m} > linear_${m} * params.slope);
#end
#end
#end
#end

  ${endBlock(listOutputs('value'), 'destination[0].x')}
#for i in 8
#for o in OUTPUT_VECTORS
#let [y, x] = [1 - (i >> 2), 3 - (i & 3)]
  ${storeVector(`value_${y}_${o}_${x}`, 'destination', `index_${y}_${x}`, LANE_VEC4S * o, OUTPUT_VEC4S)}
#end
#end
}
