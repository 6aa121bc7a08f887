// Converts an integer-valued float of magnitude under 2^22. Adding 1.5 * 2^23 moves the integer into the low mantissa
// bits, which avoids the range checks of i32().
fn convert_to_i32(value: f32) -> i32 {
  return bitcast<i32>(value + 12582912) - 0x4b400000;
}
