// The range of transmits that a buffer of channel data currently holds. A long sequence is processed one chunk at a
// time.
struct TransmitChunk {
  first: u32,
  count: u32,
}
