// Reads a video as a stack: ffprobe lists its frames, and ffmpeg decodes them.
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { type FrameSamples, NotAnImageError, type StackInfo } from '../../data/stack.ts';
import { describeStack } from '../../formats/images/samples.ts';
import { findPixelFormat, splitFrames } from '../../formats/raw-frames.ts';
import { suppressUnhandledRejection } from '../../util/ordered-queue.ts';
import { listInputArguments, startProgram } from './ffmpeg.ts';
import { describeTimeAxis, divideRatio, inferTiming, parseRatio, type Ratio, type Timing } from './timing.ts';

/** A file's path, or a function that yields the bytes of a stream inside another file. */
export type VideoInput = string | (() => AsyncIterable<Uint8Array>);

/** What a video output inherits from a video source. */
export interface VideoHeader {
  /** The file from which sound and tags are copied. */
  path?: string;
  timing: Timing;
  /** The time from the start of the file to its first frame, which the sound is shifted by. */
  delaySeconds: number;
  /** The width of a pixel divided by its height, after rotation. */
  pixelAspect: Ratio;
  isFullRange: boolean;
}

interface StreamEntries {
  index: number;
  codec_type?: string;
  codec_name?: string;
  pix_fmt?: string;
  color_range?: string;
  sample_aspect_ratio?: string;
  time_base?: string;
  r_frame_rate?: string;
  avg_frame_rate?: string;
  disposition?: { attached_pic?: number };
  side_data_list?: { rotation?: number }[];
}

interface FrameEntries {
  stream_index: number;
  width: number;
  height: number;
  best_effort_timestamp?: number;
  /** ffprobe 6 renamed `pkt_duration` to `duration`. */
  pkt_duration?: number;
  duration?: number;
}

/** Without these flags, conversion to and from YUV shifts grey levels, and its result depends on the processor. */
export const SCALER_FLAGS = 'bicubic+accurate_rnd+full_chroma_int+bitexact';

const LOSSLESS_CODECS = ['rawvideo', 'ffv1', 'ffvhuff', 'huffyuv', 'utvideo', 'png', 'qtrle', 'gif'];
const DECODING_FAILURE = 'the video is damaged, truncated or not supported';

/** Yields the program's output for `input`, and then throws if it failed. */
async function* readOutput(program: 'ffmpeg' | 'ffprobe', input: VideoInput, before: string[], after: string[]) {
  const path = typeof input === 'string' ? input : undefined;
  await using running = await startProgram(
    program,
    [...before, ...listInputArguments(path), ...after],
    DECODING_FAILURE,
  );
  // ffprobe may exit before it has read everything, and a stream that ends early fails the check of its frame count.
  if (typeof input === 'string') running.stdin.end();
  else suppressUnhandledRejection(pipeline(input(), running.stdin));
  yield* running.stdout as AsyncIterable<Uint8Array>;
  await running.completion;
}

interface ProbeResult {
  streams?: StreamEntries[];
  frames?: FrameEntries[];
  format?: { start_time?: string };
}

/** Decodes the file once, because a container's packets need not correspond to the frames that are shown. */
function probeVideo(input: VideoInput) {
  const entries = 'format=start_time:frame=stream_index,width,height,best_effort_timestamp,pkt_duration,duration';
  const decoderOptions = ['-threads', '0', '-skip_loop_filter', 'all'];
  const args = ['-show_streams', '-show_entries', entries, '-of', 'json=compact=1'];
  return json(readOutput('ffprobe', input, decoderOptions, args)) as Promise<ProbeResult>;
}

function selectFrames(allFrames: FrameEntries[], { index }: StreamEntries): [FrameEntries, ...FrameEntries[]] {
  const [first, ...others] = allFrames.filter((frame) => frame.stream_index === index);
  if (!first) throw new Error(`${DECODING_FAILURE}: no frame can be decoded`);
  const resizedIndex = others.findIndex(({ width, height }) => width !== first.width || height !== first.height);
  if (resizedIndex >= 0) throw new Error(`the frame size changes at frame ${resizedIndex + 2}; split the video there`);
  return [first, ...others];
}

/** Samples of more than 8 bits are scaled to the range of uint16. Alpha is dropped. */
const describeDecodedSamples = ({ pix_fmt: pixelFormat = '' }: StreamEntries) =>
  ({
    channels: /^(gray|ya|mono)/.test(pixelFormat) ? 1 : 3,
    sampleType: /(9|1[0246]|32|48|64)[lb]e$/.test(pixelFormat) ? 'uint16' : 'uint8',
  }) as const;

async function* decodeFrames(input: VideoInput, streamIndex: number, info: StackInfo): AsyncGenerator<FrameSamples> {
  const args = [
    // Passing the frames through, on their own time base, neither repeats nor drops any.
    ...['-map', `0:${streamIndex}`, '-fps_mode', 'passthrough', '-vf', 'settb=1,setpts=N', '-enc_time_base', '1'],
    ...['-sws_flags', SCALER_FLAGS, '-pix_fmt', findPixelFormat(info), '-f', 'rawvideo', 'pipe:1'],
  ];
  // The last frame is withheld until ffmpeg has succeeded. With -xerror it fails at a frame that has errors concealed.
  let [frameCount, lastFrame] = [0, undefined as FrameSamples | undefined];
  for await (const frame of splitFrames(readOutput('ffmpeg', input, ['-nostdin', '-xerror'], args), info)) {
    if (++frameCount < info.frames) yield frame;
    else lastFrame = frame;
  }
  if (!lastFrame || frameCount !== info.frames)
    throw new Error(`${DECODING_FAILURE}: ffmpeg decoded ${frameCount} frames, but ffprobe counted ${info.frames}`);
  yield lastFrame;
}

/** Opens the first video stream of `input`. Its frames are rotated as a player would show them. */
export async function openVideo(input: VideoInput) {
  const { streams = [], frames: allFrames = [], format } = await probeVideo(input);
  const videoStreams = streams.filter((entry) => entry.codec_type === 'video' && !entry.disposition?.attached_pic);
  const [stream] = videoStreams;
  if (!stream) throw new NotAnImageError('a media file with no video stream');
  const frames = selectFrames(allFrames, stream);
  const timeBase = parseRatio(stream.time_base) ?? [1, 1];
  const timestamps = frames.map((frame) => frame.best_effort_timestamp ?? Number.NaN);
  const lastFrame = frames.at(-1) as FrameEntries;
  const rates = [stream.r_frame_rate, stream.avg_frame_rate].map(parseRatio).filter((rate) => rate !== undefined);
  const timing = inferTiming(timestamps, lastFrame.duration ?? lastFrame.pkt_duration ?? 0, timeBase, rates);

  const isTransposed = stream.side_data_list?.some(({ rotation = 0 }) => Math.abs(rotation) % 180 === 90);
  const rotatePair = ([x, y]: Ratio): Ratio => (isTransposed ? [y, x] : [x, y]);
  const [width, height] = rotatePair([frames[0].width, frames[0].height]);
  const info = describeStack({
    ...{ width, height, ...describeDecodedSamples(stream), frames: frames.length },
    extraAxes: frames.length > 1 ? [describeTimeAxis(timing, frames.length)] : [],
    warnings: videoStreams.length > 1 ? [`only the first of ${videoStreams.length} video streams is read`] : [],
    ...(streams.some((entry) => entry.codec_type === 'audio') && { hasSound: true }),
    ...(!LOSSLESS_CODECS.includes(stream.codec_name ?? '') && { lossy: {} }),
  });
  const header: VideoHeader = {
    path: typeof input === 'string' ? input : undefined,
    timing,
    delaySeconds: (timestamps[0] as number) * divideRatio(timeBase) - Number(format?.start_time) || 0,
    pixelAspect: rotatePair(parseRatio(stream.sample_aspect_ratio) ?? [1, 1]),
    isFullRange: stream.color_range === 'pc',
  };
  return { info, header: () => header, frames: () => decodeFrames(input, stream.index, info) };
}
