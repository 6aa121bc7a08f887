// Writes a stack as a video. The frames go to ffmpeg in IVF, the simplest container that has a timestamp for each.
import { finished } from 'node:stream/promises';
import type { ByteSink, Stack, StackInfo, VideoFormatName } from '../../data/stack.ts';
import { computeIntervals, describeAxes, getExtraAxes } from '../../formats/images/axes.ts';
import type { Encoding } from '../../formats/images/format.ts';
import { isVideoFormat } from '../../formats/images/format-registry.ts';
import { createEncodingWriter, type WriteOptions } from '../../formats/images/writer.ts';
import { concatBytes, createDataView, encodeUtf8, viewBytes } from '../../util/bytes.ts';
import { MUXERS, selectCodec } from './codec-arguments.ts';
import type { VideoHeader } from './decoder.ts';
import { listInputArguments, startProgram, toFileUrl } from './ffmpeg.ts';
import { DEFAULT_FRAME_RATE, divideRatio, findStackTiming, type Timing } from './timing.ts';

/** ffmpeg's four-character codes for raw samples, by sample type and channel count. */
const RAW_CODES: Record<string, string> = {
  'uint8 1': 'Y800',
  'uint8 3': 'RGB\x18',
  'uint16 1': 'Y1\0\x10',
  'uint16 3': 'RGB\x30',
};
/** An encoder's output depends on its thread count, so that is the same on every machine. */
const THREAD_COUNT = 4;
/** Players show a GIF frame with a shorter delay for 0.1 s. */
const MIN_GIF_DELAY_SECONDS = 0.02;

function createIvfEncoding({ width, height, frames, channels, sampleType }: StackInfo, timing: Timing): Encoding {
  const head = new Uint8Array(32);
  head.set(encodeUtf8(`DKIF\0\0\x20\0${RAW_CODES[`${sampleType} ${channels}`]}`));
  const view = createDataView(head);
  view.setUint16(12, width, true);
  view.setUint16(14, height, true);
  view.setUint32(16, timing.timeBase[1], true);
  view.setUint32(20, timing.timeBase[0], true);
  view.setUint32(24, frames, true);
  let frameIndex = 0;
  return {
    head,
    frame(frame) {
      const frameHead = new Uint8Array(12);
      createDataView(frameHead).setUint32(0, frame.byteLength, true);
      createDataView(frameHead).setBigUint64(4, BigInt(timing.ticks?.[frameIndex] ?? frameIndex), true);
      frameIndex++;
      return concatBytes([frameHead, viewBytes(frame)]);
    },
  };
}

function listTimingArguments(format: VideoFormatName, { timeBase, ticks }: Timing, frameCount: number): string[] {
  const durations = computeIntervals(ticks ?? [0, 1]).map((interval) => interval * divideRatio(timeBase));
  const lastDuration = durations.at(-1) as number;
  const args = ['-fps_mode', 'passthrough', '-enc_time_base:v', timeBase.join(':')];
  if (format === 'gif') {
    if (durations.some((seconds) => seconds < MIN_GIF_DELAY_SECONDS - 1e-9))
      throw new Error(`GIF cannot hold more than ${1 / MIN_GIF_DELAY_SECONDS} frames per second; use .mp4 or .webm`);
    return [...args, '-final_delay', `${Math.round(100 * lastDuration)}`];
  }
  if (!ticks) return args;
  // No later timestamp implies the last frame's duration.
  return [...args, '-bsf:v', `setts=duration=if(eq(N\\,${frameCount - 1})\\,${lastDuration}/TB\\,DURATION)`];
}

/** Prepares the writing of `source`. Throws if `format` cannot hold it. ffmpeg starts with `start`. */
export async function createVideoWriter(
  source: Stack | StackInfo,
  options: WriteOptions & { format: VideoFormatName; lossless?: boolean },
) {
  const { format, redact, lossless = false } = options;
  const sourceFormat = 'info' in source ? source.format : undefined;
  const header = isVideoFormat(sourceFormat) ? ((source as Stack).header?.() as VideoHeader | undefined) : undefined;
  let running: Awaited<ReturnType<typeof startProgram>>;
  let listArguments: (path: string) => string[];
  const sink: ByteSink = {
    async write(bytes) {
      const error = await new Promise((resolve) => running.stdin.write(bytes, resolve));
      if (!error) return;
      await running.completion;
      throw error;
    },
    rewriteStart: () => Promise.reject(new Error('a pipe cannot be rewritten')),
  };

  const writer = await createEncodingWriter(sink, source, options, (info, { description }) => {
    // AVI has no timestamps: each tick without a frame is an empty chunk, so a finer time base would add thousands.
    const inheritsTiming = header && (!header.timing.ticks || format !== 'avi' || sourceFormat === 'avi');
    const knownTiming = inheritsTiming ? header.timing : findStackTiming(info);
    const timing = knownTiming ?? { timeBase: [1, DEFAULT_FRAME_RATE] };
    const copiesSound = info.hasSound && !redact && format !== 'gif';
    const copiesTags = sourceFormat === format && !redact;
    const sourcePath = copiesSound || copiesTags ? header?.path : undefined;
    const isHighDepth = info.sampleType === 'uint16' && (lossless || header !== undefined);
    const codec = selectCodec(format, { ...info, lossless, isHighDepth, isFullRange: header?.isFullRange ?? false });
    const timingArguments = listTimingArguments(format, timing, info.frames);
    listArguments = (path) => [
      ...['-nostdin', '-y', '-xerror', '-f', 'ivf', '-c:v', 'rawvideo'],
      ...(timing.ticks ? [] : ['-r', timing.timeBase.toReversed().join('/')]),
      ...['-i', 'pipe:0'],
      ...(sourcePath
        ? ['-itsoffset', (-(header?.delaySeconds ?? 0)).toFixed(6), ...listInputArguments(sourcePath)]
        : []),
      ...['-map', '0:v', ...(sourcePath && copiesSound ? ['-map', '1:a'] : [])],
      // Another container may not support the sound's codec, so there it gets that container's default.
      ...(sourceFormat === format ? ['-c:a', 'copy'] : []),
      ...(sourcePath && copiesTags ? ['-map_metadata', '1'] : ['-map_metadata', '-1', '-map_chapters', '-1']),
      ...['-metadata', `${format === 'avi' ? 'ISBJ' : 'description'}=${description}`],
      ...['-vf', `setsar=${(header?.pixelAspect ?? [1, 1]).join('/')}:max=65535,${codec.filter}`, ...codec.options],
      ...[...timingArguments, '-threads', `${THREAD_COUNT}`, '-fflags', '+bitexact'],
      ...(format === 'mp4' || format === 'mov' ? ['-movflags', '+faststart'] : []),
      ...['-f', MUXERS[format], toFileUrl(path)],
    ];
    return {
      ...createIvfEncoding(info, timing),
      retainedMetadata: [
        ...(inheritsTiming ? (['intervals'] as const) : []),
        ...(sourcePath && copiesSound ? (['hasSound'] as const) : []),
      ],
      lostMetadata: describeAxes(getExtraAxes(info).filter(({ kind }) => kind !== 'time' || !knownTiming)),
      warnings:
        knownTiming || info.frames === 1
          ? []
          : [`the source states no frame rate, so the video has ${DEFAULT_FRAME_RATE} frames per second`],
    };
  });

  return {
    ...writer,
    /** Starts ffmpeg, which overwrites the file at `path`. */
    async start(path: string) {
      running = await startProgram('ffmpeg', listArguments(path), 'the video cannot be encoded');
      running.stdout.resume();
    },
    async finish() {
      await writer.finish();
      await finished(running.stdin.end(), { readable: false }).catch(() => {});
      await running.completion;
    },
    stop: async () => running?.[Symbol.asyncDispose](),
  };
}
