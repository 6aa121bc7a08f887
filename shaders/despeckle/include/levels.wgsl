// Converts between samples and the filter's grey values.
#include "levels_struct.wgsl"

@group(0) @binding(3) var<storage> levels: Levels;

fn convert_to_grey(sample: f32) -> f32 {
  if levels.linear != 0 {
    return saturate(log2(max(sample / levels.black, 1)) / log2(levels.white / levels.black));
  }
  return saturate((sample - levels.black) / (levels.white - levels.black));
}

fn convert_to_sample(grey: f32, envelope_gain: f32) -> f32 {
  if levels.linear != 0 {
    return min(levels.black * exp2(saturate(grey) * log2(levels.white / levels.black)) * envelope_gain, levels.white);
  }
  return levels.black + saturate(grey) * (levels.white - levels.black);
}
