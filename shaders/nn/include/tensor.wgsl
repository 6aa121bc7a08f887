// Activations are [channel / BLOCK][image][row][column][BLOCK], with a one-pixel border of zeros stored around each
// image. No kernel writes outside the image, so convolutions read their zero padding without a bounds test.
#option HALF: boolean
#option BLOCK: number

#if HALF
#include "../../include/enable_f16.wgsl"
#end
#include "../../include/params.wgsl"

alias Real = ${HALF ? 'f16' : 'f32'};
// Four channels of one pixel.
alias Real4 = vec4<Real>;

const BLOCK = ${BLOCK}u;

struct Shape {
  width: u32,
  height: u32,
  images: u32,
  // Channels in use, rounded up to a multiple of the backend's channel step.
  channels: u32,
  row_pixels: u32,
  image_pixels: u32,
  @size(8) block_pixels: u32,
}

// The pixel above and left of (x, y): the first tap of a 3 x 3 window.
fn get_window_origin(shape: Shape, image: u32, x: u32, y: u32) -> u32 {
  return image * shape.image_pixels + y * shape.row_pixels + x;
}

fn get_pixel_index(shape: Shape, image: u32, x: u32, y: u32) -> u32 {
  return get_window_origin(shape, image, x + 1, y + 1);
}

// The index of a pixel's channels from `group * width`, in an array whose elements hold `width` channels.
fn get_element_index(shape: Shape, pixel: u32, group: u32, width: u32) -> u32 {
  let groups = BLOCK / width;
  return (group / groups * shape.block_pixels + pixel) * groups + group % groups;
}

fn get_vec4_index(shape: Shape, pixel: u32, channel_vec4: u32) -> u32 {
  return get_element_index(shape, pixel, channel_vec4, 4);
}
