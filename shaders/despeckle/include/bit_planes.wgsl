// An image's grey levels, stored as one plane per bit. A word holds one bit of each pixel of a 16 x 2 block. The layout
// is [plane][block row][block column]. The first block starts at the top left tap of the first pixel's window.
#option ROWS: number
#option COLUMNS: number

struct Params {
  size: vec2i,
  blocks: vec2i,
  plane_count: i32,
  // A pixel's value is an integer level divided by this.
  white_level: f32,
}

fn get_word_index(plane: i32, block: vec2i) -> i32 {
  return (plane * params.blocks.y + block.y) * params.blocks.x + block.x;
}
