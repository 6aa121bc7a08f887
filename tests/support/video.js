// Generated videos, and the checks that both the quick and the slow video tests make.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { encodeElementHeader } from '../../src/formats/images/dicom/dataset.ts';
import { describeStack } from '../../src/formats/images/samples.ts';
import { createStackFile } from '../../src/node/stack-files.ts';
import { createWorkspace } from './cli.js';
import { concatFrames, createDicomFile, readStack, runTool, writeStack } from './stacks.js';

let hasFfmpeg = false;

export function requireFfmpeg(context) {
  if (!hasFfmpeg) runTool(context, 'ffmpeg', ['-version']);
  hasFfmpeg = true;
}

export const PATTERN = '-f lavfi -i testsrc2=size=64x48:rate=25:duration=0.24';
export const runFfmpeg = (context, flags, ...paths) => {
  const args = flags.split(' ').map((flag) => (flag === '@' ? paths.shift() : flag));
  return runTool(context, 'ffmpeg', ['-v', 'error', '-y', ...args]);
};
export const probeFile = (context, path) =>
  JSON.parse(
    runTool(context, 'ffprobe', [...'-v error -of json -show_streams -show_format -show_packets'.split(' '), path])
      .stdout,
  );

/** Smooth frames that use every grey level, at 30000/1001 frames per second. */
export function createCine(fields) {
  const extraAxes = [{ size: 5, kind: 'time', step: 33.367, unit: 'ms' }];
  const info = describeStack({ width: 33, height: 27, channels: 1, sampleType: 'uint8', extraAxes, ...fields });
  const { width, height, channels } = info;
  const frames = Array.from({ length: info.frames }, (_, frame) =>
    Uint8Array.from({ length: width * height * channels }, (_, index) => {
      const pixel = Math.floor(index / channels);
      return 128 + 127.9 * Math.sin((pixel % width) / 9 + Math.floor(pixel / width) / 7 + frame + (index % channels));
    }),
  );
  return { info, frames };
}

/** Compares frames, of which `actual` may be the RGB form of grey ones. */
export function measureRmsError(actual, expected) {
  const [actualSamples, expectedSamples] = [actual, expected].map(concatFrames);
  const ratio = actualSamples.length / expectedSamples.length;
  const sum = actualSamples.reduce(
    (total, value, index) => total + (value - expectedSamples[Math.floor(index / ratio)]) ** 2,
    0,
  );
  return Math.sqrt(sum / actualSamples.length);
}

export async function copyVideo(from, to, options) {
  const source = await readStack(from);
  const writer = await createStackFile(to, source, { description: 'test', ...options });
  for (const frame of source.frames) await writer.append(frame);
  await writer.finish();
  return { ...source, warnings: writer.warnings };
}

export async function expectRoundTrip(format, context) {
  requireFfmpeg(context);
  const file = createWorkspace().path(`a.${format}`);
  const cine = createCine();
  expect((await writeStack(file, cine)).warnings).toEqual([]);
  const { info, frames, format: detectedFormat } = await readStack(file);
  expect([detectedFormat, info.width, info.height, info.frames]).toEqual([format, 33, 27, 5]);
  // GIF counts hundredths of a second.
  expect(Math.abs(info.extraAxes[0].step - 1001 / 30)).toBeLessThan(format === 'gif' ? 2 : 1e-4);
  expect(measureRmsError(frames, cine.frames)).toBeLessThan(1.2);
}

export async function expectLosslessRoundTrip([format, channels], context) {
  requireFfmpeg(context);
  const file = createWorkspace().path(`a.${format}`);
  const cine = createCine({ channels, width: 32, height: 26 });
  await using writer = await createStackFile(file, cine.info, { description: 'test', lossless: true });
  for (const frame of cine.frames) await writer.append(frame);
  await writer.finish();
  expect(measureRmsError((await readStack(file)).frames, cine.frames)).toBe(0);
}

export async function expectEmbeddedVideo([suffix, method, flags], context) {
  const { path } = createWorkspace();
  runFfmpeg(context, `${PATTERN} ${flags} @`, path('stream'));
  runFfmpeg(
    context,
    '-i @ -sws_flags bicubic+accurate_rnd+full_chroma_int+bitexact -pix_fmt rgb24 -f rawvideo @',
    path('stream'),
    path('raw'),
  );
  const stream = readFileSync(path('stream'));
  const createItem = (bytes) => Buffer.concat([encodeElementHeader(0xfffee000, bytes.length), bytes]);
  const writeDicom = (NumberOfFrames) => {
    const values = { Columns: 64, Rows: 48, SamplesPerPixel: 3, PhotometricInterpretation: 'YBR_PARTIAL_420' };
    const tail = [
      encodeElementHeader(0x7fe00010, 0xffffffff, 'OB'),
      ...[Buffer.alloc(0), stream.subarray(0, 100), stream.subarray(100)].map(createItem),
      encodeElementHeader(0xfffee0dd, 0),
    ];
    const syntax = `1.2.840.10008.1.2.${suffix}`;
    writeFileSync(
      path('in.dcm'),
      createDicomFile({ ...values, NumberOfFrames, FrameTime: 50, PixelData: undefined }, { syntax, tail }),
    );
  };
  writeDicom(6);
  await copyVideo(path('in.dcm'), path('out.dcm'));
  const { info, frames, header } = await readStack(path('out.dcm'));
  expect(concatFrames(frames).equals(readFileSync(path('raw')))).toBe(true);
  expect(info.extraAxes).toEqual([{ size: 6, kind: 'time', step: 50, unit: 'ms' }]);
  expect(header().dataset.getText('LossyImageCompressionMethod')).toBe(method);
  writeDicom(7);
  await expect(copyVideo(path('in.dcm'), path('short.dcm'))).rejects.toThrow(
    'truncated: it has 6 frames, but NumberOfFrames is 7',
  );
  expect(existsSync(path('short.dcm'))).toBe(false);
}

export async function expectVariableRate(format, context) {
  const { path } = createWorkspace();
  runFfmpeg(context, `${PATTERN} -vf setpts=N*N+N -fps_mode passthrough -bf 0 @`, path('in.mp4'));
  const { warnings } = await copyVideo(path('in.mp4'), path(`out.${format}`));
  expect(warnings).toEqual(format === 'avi' ? [expect.stringContaining('uneven intervals')] : []);
  const times = probeFile(context, path(`out.${format}`)).packets.map((packet) => Number(packet.pts_time));
  if (format === 'avi') expect(times).toHaveLength(6);
  else expect(times).toEqual([0, 0.08, 0.24, 0.48, 0.8, 1.2]);
}
