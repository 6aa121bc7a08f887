// Video files, demultiplexed by Mediabunny and decoded by the browser's WebCodecs.
import { BlobSource, EncodedPacketSink, Input, MATROSKA, MP4, QTFF, VideoSampleSink, WEBM } from 'mediabunny';
import type { Stack } from 'speckless';
import { CANVAS_INFO, readPixels } from './canvas.ts';

const createUnsupportedError = (subject: string) =>
  new Error(`this browser cannot decode ${subject}; use the command line`);

/** Opens the first video track as a stack of RGB frames, rotated and scaled as a player displays them. */
export async function openVideo(file: File): Promise<Stack> {
  const input = new Input({ source: new BlobSource(file), formats: [MP4, QTFF, MATROSKA, WEBM] });
  if (!(await input.canRead())) throw createUnsupportedError('it, as it is not an MP4, MOV, MKV or WebM video');
  const track = await input.getPrimaryVideoTrack();
  if (!track) throw new Error('the file has no video track, or is truncated');
  if (!(await track.canDecode())) throw createUnsupportedError(`the codec ${await track.getInternalCodecId()}`);

  const packets = await Array.fromAsync(
    new EncodedPacketSink(track).packets(undefined, undefined, { metadataOnly: true }),
  );
  // A trimmed file has packets before time 0, which only serve as references.
  const timestamps = packets.flatMap(({ timestamp }) => (timestamp < 0 ? [] : timestamp)).sort((a, b) => a - b);
  const [startS, frameCount] = [timestamps[0], timestamps.length];
  if (startS === undefined) throw new Error('the video has no frames');
  const stepS = ((timestamps.at(-1) as number) - startS) / (frameCount - 1);
  const irregular = timestamps.some((timeS, index) => Math.abs(timeS - startS - index * stepS) > stepS / 4);
  // Mediabunny omits the packets beyond the end of the file, so only the declared duration shows a truncation.
  const endS = packets.reduce((max, { timestamp, duration }) => Math.max(max, timestamp + (duration || stepS || 0)), 0);
  const declaredEndS = (await track.getDurationFromMetadata()) ?? 0;
  // Matroska declares only the duration of its longest track.
  const audioEndsS = await Promise.all((await input.getAudioTracks()).map((audio) => audio.computeDurationOrNull()));
  const isTruncated = declaredEndS - Math.max(endS, ...audioEndsS.map(Number)) > (stepS / 2 || 0.001);
  const [width, height] = [await track.getDisplayWidth(), await track.getDisplayHeight()];
  return {
    // The output format. Unlike the browser's video encoders, it is lossless, and it stores the frame time.
    format: 'dicom',
    info: {
      ...{ ...CANVAS_INFO, width, height, channels: 3, frames: frameCount, lossy: {} },
      extraAxes: stepS ? [{ size: frameCount, kind: 'time', step: 1000 * stepS, unit: 'ms', irregular }] : [],
      warnings: isTruncated
        ? [`the frames end at ${endS.toFixed(2)} s of ${declaredEndS.toFixed(2)} s, so the file may be truncated`]
        : [],
    },
    async *frames() {
      const canvas = new OffscreenCanvas(width, height);
      const context = canvas.getContext('2d', { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
      for await (const sample of new VideoSampleSink(track).samples(startS)) {
        sample.draw(context, 0, 0, width, height);
        sample.close();
        yield readPixels(canvas, 3);
      }
    },
  };
}
