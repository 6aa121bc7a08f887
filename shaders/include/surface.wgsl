// A surface is a frame in the caller's layout: rows of samples in a buffer, or a texture.

// Returns a sample's byte offset. `rows` is (the first bound frame row, that row's byte offset, bytes per row).
fn get_byte_offset(rows: vec3i, position: vec2i, sample_bytes: i32) -> u32 {
  return u32(rows.y + (position.y - rows.x) * rows.z + position.x * sample_bytes);
}
