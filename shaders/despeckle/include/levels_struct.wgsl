// The mapping between samples and the filter's grey values in [0, 1]. It is a buffer, as it may change between frames.
struct Levels {
  black: f32,
  white: f32,
  // The samples are envelope amplitudes, and grey is their logarithm.
  linear: u32,
  blend: f32,
  // destination = source * gain + offset.
  gain: f32,
  offset: f32,
  // The factor that restores a filtered envelope's mean. It is 1 until measure_envelope_gain.wgsl sets it.
  envelope_gain: f32,
}
