// One level of the Daubechies-4 wavelet transform of a tile, with symmetric padding. Along each axis,
//   y[k] = sum over j of f[j] * x[2k + 1 - j]
// where f is the low-pass or the high-pass filter. The detail bands, as (horizontal filter, vertical filter), are H =
// (low, high), V = (high, low) and D = (high, high).
#let LOW = [-0.0105974018, 0.0328830117, 0.0308413818, -0.1870348117, -0.0279837694, 0.6308807679, 0.7148465706, 0.2303778133]
#let getHighTap = (tap: number) => (tap % 2 ? 1 : -1) * (LOW[7 - tap] as number)

const BAND_SIDE = (TILE + 7) / 2;
const BAND = BAND_SIDE * BAND_SIDE;

// The tile's pixels, then its H, V and D bands.
var<workgroup> values: array<f32, TILE * TILE + 3 * BAND>;
// The (low-pass, high-pass) results of the horizontal pass.
var<workgroup> filtered_rows: array<vec2f, TILE * BAND_SIDE>;

fn get_tap_position(output: u32, tap: i32) -> u32 {
  let index = 2 * i32(output) + 1 - tap;
  return u32(min(max(index, -1 - index), 2 * i32(TILE) - 1 - index));
}

// Computes the three detail bands in `values` from its pixels. All invocations of the workgroup must call it.
fn transform_tile(thread: u32) {
  workgroupBarrier();
  for (var index = thread; index < TILE * BAND_SIDE; index += ${THREADS}) {
    var sum = vec2f();
#for tap in 8
    sum += vec2f(${LOW[tap]}, ${getHighTap(tap)}) * values[index / BAND_SIDE * TILE + get_tap_position(index % BAND_SIDE, ${tap})];
#end
    filtered_rows[index] = sum;
  }
  workgroupBarrier();
  for (var index = thread; index < BAND; index += ${THREADS}) {
    var sum = vec3f();
#for tap in 8
    sum += vec3f(${getHighTap(tap)}, ${LOW[tap]}, ${getHighTap(tap)}) * filtered_rows[get_tap_position(index / BAND_SIDE, ${tap}) * BAND_SIDE + index % BAND_SIDE].xyy;
#end
#for band in 3
    values[TILE * TILE + ${band} * BAND + index] = sum[${band}];
#end
  }
  workgroupBarrier();
}
