// Reflects a position into [0, length), repeating the edge pixel: -1 reads 0.
fn mirror_position(position: i32, length: i32) -> i32 {
  var inside = position;
  // Only an image that is smaller than its padding needs more than one reflection.
  while inside < 0 || inside >= length {
    inside = select(2 * length - 1 - inside, -1 - inside, inside < 0);
  }
  return inside;
}
