// The muxer, codec and pixel format that ffmpeg writes for each video format.
import type { StackInfo, VideoFormatName } from '../../data/stack.ts';
import { SCALER_FLAGS } from './decoder.ts';

export interface CodecRequest extends Pick<StackInfo, 'width' | 'height' | 'channels'> {
  lossless: boolean;
  /** More than 8 bits are retained. */
  isHighDepth: boolean;
  isFullRange: boolean;
}

interface CodecArguments {
  /** A filter graph that converts the frames to the codec's pixel format. */
  filter: string;
  options: string[];
}

export const MUXERS: Record<VideoFormatName, string> = {
  mp4: 'mp4',
  mov: 'mov',
  avi: 'avi',
  mkv: 'matroska',
  webm: 'webm',
  gif: 'gif',
};

/** The matrix is BT.601, which programs that ignore the tag, such as OpenCV, assume. */
function convertToYuv(pixelFormat: string, isFullRange: boolean, options: string[]): CodecArguments {
  const range = isFullRange ? 'pc' : 'tv';
  return {
    filter: `scale=out_color_matrix=bt601:out_range=${range}:flags=${SCALER_FLAGS},format=${pixelFormat}`,
    options: [...options, '-colorspace', 'smpte170m', '-color_range', range],
  };
}

/** H.264's 4:2:0 subsampling, which the most players support, requires an even width and height. */
function selectH264({ width, height, channels, lossless, isHighDepth, isFullRange }: CodecRequest): CodecArguments {
  // Without B-frames, and at one quantiser for I-frames and P-frames, quality does not pulse from frame to frame.
  const options = ['-preset', 'veryfast', '-bf', '0', '-i_qfactor', '1', '-qp', lossless ? '0' : '8'];
  if (lossless && channels === 3) return { filter: 'format=rgb24', options: ['-c:v', 'libx264rgb', ...options] };
  const pixelFormat = `yuv${width % 2 || height % 2 ? 444 : 420}p${isHighDepth ? '10le' : ''}`;
  return convertToYuv(pixelFormat, isFullRange || lossless, ['-c:v', 'libx264', ...options]);
}

function selectVp9({ lossless, isHighDepth, isFullRange }: CodecRequest): CodecArguments {
  const options = ['-c:v', 'libvpx-vp9', '-cpu-used', '4', '-row-mt', '1', '-auto-alt-ref', '0'];
  if (lossless) return { filter: 'format=gbrp', options: [...options, '-lossless', '1'] };
  return convertToYuv(isHighDepth ? 'yuv420p10le' : 'yuv420p', isFullRange, [...options, '-crf', '8', '-b:v', '0']);
}

/** Motion JPEG is the codec that the most programs read from AVI, ImageJ among them. */
const selectMotionJpeg = () => convertToYuv('yuvj420p', true, ['-c:v', 'mjpeg', '-qmin', '1', '-q:v', '1']);

/** Each colour frame gets a palette of its own, so that no frame is buffered. Dithering would resemble speckle. */
const selectGif = ({ channels }: CodecRequest): CodecArguments => ({
  filter:
    channels === 1
      ? 'format=gray'
      : 'split[frames][copy];[copy]palettegen=stats_mode=single:reserve_transparent=0[palette];[frames][palette]paletteuse=new=1:dither=none',
  options: ['-gifflags', '0'],
});

export function selectCodec(format: VideoFormatName, request: CodecRequest): CodecArguments {
  const { lossless, channels, isHighDepth } = request;
  if (lossless && (format === 'mkv' || format === 'avi')) return { filter: 'null', options: ['-c:v', 'ffv1'] };
  if (lossless && (isHighDepth || (format === 'gif' && channels === 3)))
    throw new Error(
      `this format cannot hold ${isHighDepth ? '16-bit samples' : 'colour'} without loss; use .mkv or .avi`,
    );
  if (format === 'gif') return selectGif(request);
  if (format === 'avi') return selectMotionJpeg();
  return format === 'webm' ? selectVp9(request) : selectH264(request);
}
