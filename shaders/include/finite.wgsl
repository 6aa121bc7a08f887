// Tests the exponent bits, because compilers may assume that floats are finite and remove a comparison.
fn is_finite_bits(bits: u32) -> bool {
  return (bits & 0x7f800000) != 0x7f800000;
}

fn is_finite(value: f32) -> bool {
  return is_finite_bits(bitcast<u32>(value));
}
