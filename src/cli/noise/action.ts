import { resolve } from 'node:path';
import type { Command } from 'commander';
import { getErrorMessage } from '../../data/schema.ts';
import { readModel } from '../../node/files.ts';
import { runWithOutputs } from '../../node/output-locks.ts';
import { createStackFile, openStackFile } from '../../node/stack-files.ts';
import { TRAINED_SIGMAS } from '../../oct/ensemble.ts';
import { estimateStackNoise, type FrameNoise } from '../../oct/stack-noise.ts';
import { openChosenDevice } from '../adapter.ts';
import type { CommonOptions } from '../options.ts';
import { logWarning, printResult } from '../output.ts';

interface Options extends CommonOptions {
  range?: [number, number];
  noiseImage?: string;
  regions?: string;
  model: string;
  force?: boolean;
}

const formatNumber = (value: number) => String(Number(value.toPrecision(4)));

function listFallbackWarnings(frames: FrameNoise[], [black, white]: readonly [number, number]): string[] {
  const [minSigma, maxSigma] = TRAINED_SIGMAS.map((sigma) => formatNumber((sigma * Math.abs(white - black)) / 255));
  const causes: [(frame: FrameNoise) => boolean, string][] = [
    [({ regions }) => regions.length === 0, 'every tile is flat, so sigma is 0'],
    [
      ({ doubt, regions }) => doubt === 'outside the trained range' && regions.length > 0,
      `sigma is outside the trained range of ${minSigma} to ${maxSigma}, so it is the closed form`,
    ],
    [
      ({ doubt }) => doubt === 'not Rayleigh noise',
      'the noise is unlike the uncorrelated Rayleigh noise that was trained on, so sigma is the closed form',
    ],
  ];
  return causes.flatMap(([matchesFrame, text]) => {
    const count = frames.filter(matchesFrame).length;
    return count === 0 ? [] : frames.length === 1 ? text : `in ${count} of ${frames.length} frames, ${text}`;
  });
}

export async function runNoise(file: string, options: Options, command: Command): Promise<void> {
  const { noiseImage, regions, force } = options;
  if (noiseImage && regions && resolve(noiseImage) === resolve(regions))
    command.error('error: --regions and --noise-image each need a separate file');
  const ensemble = await readModel(options.model);
  await using reader = await openStackFile(file);
  async function estimateAndWrite() {
    await using writers = new AsyncDisposableStack();
    async function createWriter(output: string | undefined, description: string) {
      if (output === undefined) return undefined;
      const info = {
        ...reader.info,
        channels: 1,
        sampleType: 'uint8',
        inverted: false,
        declaredRange: undefined,
      } as const;
      return writers.use(await createStackFile(output, info, { description }));
    }
    const outputs = {
      noiseImage: await createWriter(noiseImage, 'Speckless noise image'),
      regionMask: await createWriter(regions, 'Speckless noise regions'),
    };
    const device = await openChosenDevice(options);
    return await estimateStackNoise(device, reader, { ensemble, range: options.range, ...outputs }).catch((cause) =>
      Promise.reject(cause instanceof RangeError ? new Error(`${file}: ${getErrorMessage(cause)}`) : cause),
    );
  }
  const files = { inputs: [...reader.paths, options.model], outputs: [noiseImage, regions], force };
  const { sigma, range, frames } = await runWithOutputs(files, estimateAndWrite);
  const warnings = listFallbackWarnings(frames, range);
  for (const warning of warnings) logWarning(file, warning);
  const frameLines =
    frames.length > 1 ? frames.map((frame, index) => `frame ${index}: ${formatNumber(frame.sigma)}`) : [];
  const summary = `${file}: sigma ${formatNumber(sigma)}${frameLines.length > 0 ? `, the mean of ${frameLines.length} frames` : ''}`;
  // A volume has thousands of regions, so they are listed only with `--regions`.
  const reportedFrames = frames.map((frame) => (regions ? frame : { ...frame, regions: undefined }));
  printResult(options, { sigma, range, warnings, frames: reportedFrames }, [...frameLines, summary].join('\n'));
}
