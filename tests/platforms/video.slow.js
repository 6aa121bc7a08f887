// The video formats and codecs that tests/formats/video-files.test.js omits. Run it with each ffmpeg release on the PATH.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openStackFile } from '../../src/node/stack-files.ts';
import { createWorkspace } from '../support/cli.js';
import { readStack } from '../support/stacks.js';
import {
  copyVideo,
  expectEmbeddedVideo,
  expectLosslessRoundTrip,
  expectRoundTrip,
  expectVariableRate,
  PATTERN,
  probeFile,
  runFfmpeg,
} from '../support/video.js';

test.for(['mov', 'mkv', 'webm', 'gif'])('%s has every frame, the rate and an odd size', expectRoundTrip);

test.for([
  ['mp4', 1],
  ['mp4', 3],
  ['mkv', 3],
  ['avi', 1],
  ['webm', 3],
])('lossless %s of %i channels is exact', expectLosslessRoundTrip);

test.for(['mkv', 'webm', 'gif', 'avi'])('%s has every frame of a variable frame rate', expectVariableRate);

test.for([
  ['4.100', 'ISO_13818_2', '-c:v mpeg2video -f mpeg2video'],
  ['4.107', 'ISO_23008_2', '-c:v libx265 -preset ultrafast -x265-params log-level=none -f mpegts'],
])('reads the DICOM transfer syntax %s', expectEmbeddedVideo);

test('10-bit grey is read as uint16, and written with 10 bits', async (context) => {
  const { path } = createWorkspace();
  runFfmpeg(context, `${PATTERN} -vf format=gray10le -c:v ffv1 @`, path('in.mkv'));
  expect((await copyVideo(path('in.mkv'), path('out.mp4'))).info).toMatchObject({ channels: 1, sampleType: 'uint16' });
  expect(probeFile(context, path('out.mp4')).streams[0].pix_fmt).toBe('yuv420p10le');
});

test('closing a file ends the ffmpeg of an abandoned iteration', async (context) => {
  const { path } = createWorkspace();
  runFfmpeg(context, '-f lavfi -i testsrc2=size=320x240:duration=1 @', path('in.avi'));
  const countProcesses = () => process.getActiveResourcesInfo().filter((kind) => kind === 'ProcessWrap').length;
  const file = await openStackFile(path('in.avi'));
  await file.frames().next();
  expect(countProcesses()).toBe(1);
  await file.close();
  await expect.poll(countProcesses).toBe(0);
});

test('another container gets the sound in its own codec, and no tags', async (context) => {
  const { path } = createWorkspace();
  runFfmpeg(context, `${PATTERN} -f lavfi -i sine=duration=0.24 -metadata title=Secret @`, path('in.mp4'));
  await copyVideo(path('in.mp4'), path('out.webm'));
  expect(probeFile(context, path('out.webm')).streams.map((stream) => stream.codec_type)).toEqual(['video', 'audio']);
  expect(readFileSync(path('out.webm')).includes('Secret')).toBe(false);
});

test('a video is rotated as a player shows it', async (context) => {
  const { path } = createWorkspace();
  runFfmpeg(context, `${PATTERN} -vf format=gray -c:v png @`, path('in.mov'));
  const stored = await readStack(path('in.mov'));
  // The track header's matrix is 44 bytes after its name. This one turns the frames clockwise.
  const file = readFileSync(path('in.mov'));
  const matrixOffset = file.indexOf('tkhd') + 44;
  for (const [index, value] of [0, 1, 0, -1, 0].entries()) file.writeInt32BE(value << 16, matrixOffset + 4 * index);
  writeFileSync(path('rotated.mov'), file);
  const { info, frames } = await readStack(path('rotated.mov'));
  expect([info.width, info.height, info.channels]).toEqual([48, 64, 1]);
  expect(frames[2]).toEqual(
    frames[2].map((_, index) => stored.frames[2][64 * (47 - (index % 48)) + Math.floor(index / 48)]),
  );
});
