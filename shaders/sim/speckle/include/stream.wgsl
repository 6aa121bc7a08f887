// A scene's independent streams of random numbers.
#include "scene.wgsl"
#include "../../../include/random.wgsl"

const SCATTERER_STREAM = 0u;
const WARP_STREAM = 1u;
const TEXTURE_STREAM = 2u;
const WHITE_NOISE_STREAM = 3u;
const GRABBER_STREAM = 4u;
const GLYPH_STREAM = 5u;
// Element n of an array of mottles has the stream of that array plus n.
const COARSE_SPECKLE_STREAM = 6u;
const MOTTLE_STREAM = 8u;

fn draw_bits(scene: u32, stream: u32, frame: u32, look: u32, cell: vec2i) -> vec4u {
  return generate_random_bits(vec4u(scenes[scene].key + vec2u(0, stream + 16 * look + 256 * frame), bitcast<vec2u>(cell)));
}
