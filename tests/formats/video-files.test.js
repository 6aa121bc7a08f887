// Video in and out, checked against ffmpeg and ffprobe. tests/platforms/video.slow.js has the other formats.
import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { NotAnImageError } from '../../src/data/stack.ts';
import { createStackBlob } from '../../src/formats/formats.ts';
import { createWorkspace } from '../support/cli.js';
import { decodeStack, readStack, writeStack } from '../support/stacks.js';
import {
  copyVideo,
  createCine,
  expectEmbeddedVideo,
  expectRoundTrip,
  expectVariableRate,
  measureRmsError,
  PATTERN,
  probeFile,
  requireFfmpeg,
  runFfmpeg,
} from '../support/video.js';

describe('a written video', () => {
  test.for(['mp4', 'avi'])('%s has every frame, the rate and an odd size', expectRoundTrip);

  test('has the timestamps of a variable frame rate', (context) => expectVariableRate('mp4', context));

  test('has the sound and tags of its source, unless they are redacted', async (context) => {
    const { path } = createWorkspace();
    runFfmpeg(context, `${PATTERN} -f lavfi -i sine=duration=0.24 -metadata title=Secret @`, path('in.mp4'));
    for (const [name, redact, codecs, hasTitle] of [
      ['same.mp4', false, ['h264', 'aac'], true],
      ['redacted.mp4', true, ['h264'], false],
    ]) {
      await copyVideo(path('in.mp4'), path(name), { redact });
      expect(probeFile(context, path(name)).streams.map((stream) => stream.codec_name)).toEqual(codecs);
      expect(readFileSync(path(name)).includes('Secret')).toBe(hasTitle);
    }
  });

  test('may have one frame, and any name', async (context) => {
    requireFfmpeg(context);
    const originalDirectory = process.cwd();
    process.chdir(createWorkspace().directory);
    onTestFinished(() => process.chdir(originalDirectory));
    const [first, second] =
      process.platform === 'linux' ? ['-i concat:a|b %d.mp4', '\udcff/\udcfe.mp4'] : ['-i %d.mp4', '-y.mp4'];
    const still = createCine({ extraAxes: [] });
    await writeStack(first, still);
    await copyVideo(first, second);
    expect(measureRmsError((await readStack(second)).frames, still.frames)).toBeLessThan(1.5);
  });

  test('leaves no file if ffmpeg fails, and names the install command if it is missing', async (context) => {
    context.skip(process.platform === 'win32', 'needs a shell script');
    const { path } = createWorkspace();
    mkdirSync(path('bin'));
    vi.stubEnv('PATH', path('bin'));
    onTestFinished(() => vi.unstubAllEnvs());
    await expect(writeStack(path('a.mp4'), createCine())).rejects.toThrow(
      /a\.mp4: video needs ffmpeg.* install ffmpeg"/,
    );
    writeFileSync(path('bin/ffmpeg'), '#!/bin/sh\necho "Unknown encoder" >&2\nexit 1\n');
    chmodSync(path('bin/ffmpeg'), 0o755);
    await expect(writeStack(path('a.mp4'), createCine())).rejects.toThrow(/a\.mp4: .*\(ffmpeg: Unknown encoder\)/);
    expect(readdirSync(path(''))).toEqual(['bin']);
  });
});

describe('a video that is read', () => {
  test('is refused if it is truncated, or its frames are damaged', async (context) => {
    const { path } = createWorkspace();
    const names = ['a.avi', 'a.mkv', 'a.gif', 'end.mp4', 'start.mp4'];
    runFfmpeg(context, `${PATTERN} @ @ @ @ -movflags +faststart @`, ...names.map(path));
    const lastPacket = probeFile(context, path('start.mp4')).packets.at(-1);
    const damaged = readFileSync(path('start.mp4'));
    for (const name of names) {
      const file = readFileSync(path(name));
      writeFileSync(path(name), file.subarray(0, Math.floor(0.8 * file.length)));
      await expect(readStack(path(name))).rejects.toThrow(`${name}: the file is truncated`);
    }
    writeFileSync(path('damaged.mp4'), damaged.fill(0xff, Number(lastPacket.pos)));
    await expect(readStack(path('damaged.mp4'))).rejects.toThrow(/damaged\.mp4: the video is damaged.*\(ffmpeg: .+\)/);
  });

  test('needs speckless/node', async () => {
    await expect(decodeStack(Buffer.from('GIF89a\0;'))).rejects.toThrow(NotAnImageError);
    await expect(createStackBlob(createCine().info, { format: 'mp4', description: '' })).rejects.toThrow(
      'createStackFile',
    );
  });

  test('may be H.264 inside DICOM', (context) =>
    expectEmbeddedVideo(['4.102', 'ISO_14496_10', '-c:v libx264 -f mp4'], context));
});
