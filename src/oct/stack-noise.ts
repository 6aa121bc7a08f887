import { checkReader, readGreyFrames } from '../data/grey-frames.ts';
import { quantizeGreyImage } from '../data/grey-image.ts';
import { getSampleRange } from '../data/levels.ts';
import type { StackReader, StackWriter } from '../data/stack.ts';
import {
  ABORT_SIGNAL,
  checkDevice,
  checkOptions,
  createObjectRule,
  createTypeRule,
  NOT_NULL,
  type OptionRules,
} from '../runtime/arguments.ts';
import { computeMean } from '../util/math.ts';
import {
  createNoiseEstimator,
  type NoiseEstimate,
  type NoiseEstimator,
  type NoiseEstimatorOptions,
} from './noise-estimator.ts';

export type FrameNoise = Omit<NoiseEstimate, 'noise'>;

export interface StackNoiseOptions extends Pick<NoiseEstimatorOptions, 'range' | 'ensemble'> {
  /** Both writers receive 8-bit grey frames, and are finished after the last frame. */
  noiseImage?: StackWriter;
  regionMask?: StackWriter;
  signal?: AbortSignal;
  onProgress?(done: number, total: number): void;
}

const STACK_WRITER = createObjectRule('a stack writer', 'append', 'finish');
const OPTION_RULES: OptionRules<StackNoiseOptions> = {
  range: NOT_NULL,
  ensemble: NOT_NULL,
  noiseImage: STACK_WRITER,
  regionMask: STACK_WRITER,
  signal: ABORT_SIGNAL,
  onProgress: createTypeRule('function'),
};

function createRegionMask(regions: FrameNoise['regions'], frameWidth: number, frameHeight: number) {
  const mask = new Uint8Array(frameWidth * frameHeight);
  for (const { x, y, width, height } of regions) {
    for (let row = y; row < y + height; row++) mask.fill(255, row * frameWidth + x, row * frameWidth + x + width);
  }
  return mask;
}

/** The noise of each frame, on one intensity scale for the whole stack, and their mean `sigma`. */
export async function estimateStackNoise(device: GPUDevice, reader: StackReader, options: StackNoiseOptions = {}) {
  checkDevice(device);
  checkReader(reader);
  checkOptions(options, OPTION_RULES);
  const { ensemble, noiseImage, regionMask, signal, onProgress } = options;
  const { width, height, sampleType } = reader.info;
  const frames: FrameNoise[] = [];
  let range = getSampleRange(sampleType);
  let estimator: NoiseEstimator | undefined;
  try {
    // Sigma is in the file's units, so `intensity: 'log'` prevents the log compression of envelope data.
    for await (const frame of readGreyFrames(reader, { range: options.range, intensity: 'log', signal })) {
      signal?.throwIfAborted();
      range = frame.range;
      estimator ??= await createNoiseEstimator(device, { width, height, sampleType, range, ensemble });
      const { noise, ...estimate } = await estimator.run(frame.samples, { noiseImage: noiseImage !== undefined });
      if (noise) await noiseImage?.append(quantizeGreyImage(noise, width, height).data);
      await regionMask?.append(createRegionMask(estimate.regions, width, height));
      frames.push(estimate);
      onProgress?.(frames.length, reader.info.frames);
    }
  } finally {
    estimator?.destroy();
  }
  for (const writer of [noiseImage, regionMask]) await writer?.finish();
  return { sigma: computeMean(frames.map(({ sigma }) => sigma)), range, frames };
}
