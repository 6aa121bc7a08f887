// A convolution's weights as a matrix, with a row for each channel of their first axis. In each buffer of square
// matrices, its rows x rows matrix starts at `first_square`.
struct WeightMatrix {
  rows: u32,
  columns: u32,
  first_weight: u32,
  first_square: u32,
}
