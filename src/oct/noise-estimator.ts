import type { Range } from '../data/frame.ts';
import { checkFrameSize } from '../data/image.ts';
import { checkRange, getSampleRange } from '../data/levels.ts';
import { checkSamples, checkSampleType, copySamples, narrowSamples } from '../data/samples.ts';
import { type FrameSamples, SAMPLE_ARRAYS, type SampleType } from '../data/stack.ts';
import { encodeLevels } from '../kernels/despeckle/levels.ts';
import { readWindow } from '../kernels/despeckle/window.ts';
import type { Images } from '../kernels/images.ts';
import { computeTileGrid, countTiles, TILE_PX } from '../kernels/oct/features.ts';
import { computeLookupNoise } from '../kernels/oct/filters.ts';
import { NoiseLevel } from '../kernels/shaders.generated.ts';
import { bindRows, checkSurface, getGpuFormat, getSurfaceRange, type Surface } from '../kernels/surface.ts';
import { loadBundledModel } from '../nn/bundled-models.ts';
import type { Model } from '../nn/model.ts';
import { checkDevice, checkOptions, createTypeRule, NOT_NULL, OBJECT, type OptionRules } from '../runtime/arguments.ts';
import {
  type Buffers,
  buildWithBuffers,
  getMaxBindingBytes,
  readFloats,
  readRegion,
  writeRegion,
} from '../runtime/buffers.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { type Destroyable, Lifetime } from '../runtime/lifetime.ts';
import type { Pass } from '../runtime/passes.ts';
import { createPlans, createPlansSync } from '../runtime/plan.ts';
import { createCopyEncoder } from '../runtime/spans.ts';
import { decodeStruct } from '../runtime/struct.ts';
import { roundUp } from '../util/math.ts';
import { loadEnsemble, type NoiseStages } from './estimate.ts';

export interface NoiseEstimatorOptions {
  width: number;
  height: number;
  /** The kind of array that `run` takes; `uint8` by default. */
  sampleType?: SampleType;
  /** The sample values of black and white: by default the full range of an integer type, or 0 to 1. */
  range?: Range;
  /** By default, the bundled ensemble. */
  ensemble?: Model;
}

/** Sigmas are Rayleigh scales, in the units of the frame's samples. */
export interface NoiseEstimate {
  /** The members' mean or, where there is a `doubt`, the closed form. 0 if every tile is flat. */
  sigma: number;
  /** The reason why `sigma` is the closed form instead of the ensemble's estimate. */
  doubt?: 'outside the trained range' | 'not Rayleigh noise';
  members: number[];
  mean: number;
  combiner: number;
  closedForm: number;
  /** The homogeneous tiles that were measured. */
  regions: { x: number; y: number; width: number; height: number }[];
  /** On request, the paper's noise image, with white at 1. */
  noise?: Float32Array;
}

export interface NoisePassOptions {
  input: Surface;
  /** By default, the full range of the input's format. */
  range?: Range;
  /** Receives 32 bytes, of which the first four are sigma as an f32, with white at 255. It needs the usage COPY_DST. */
  output: { buffer: GPUBuffer; offset?: number };
}

export interface NoiseEstimator extends Destroyable {
  run(frame: FrameSamples, options?: { noiseImage?: boolean }): Promise<NoiseEstimate>;
  /** Plans the estimation between the caller's buffers or textures. */
  bind(options: NoisePassOptions): Pass;
  /** Frees its memory, and that of its passes. */
  destroy(): void;
}

const ESTIMATOR_RULES: OptionRules<NoiseEstimatorOptions> = {
  width: NOT_NULL,
  height: NOT_NULL,
  sampleType: NOT_NULL,
  range: NOT_NULL,
  ensemble: NOT_NULL,
};
const PASS_RULES: OptionRules<NoisePassOptions> = { input: OBJECT, range: NOT_NULL, output: OBJECT };

/** Indexed by `NoiseLevel.fallbackReason`. */
const FALLBACK_REASONS = [undefined, 'outside the trained range', 'not Rayleigh noise'] as const;

/** Describes the conversion of `input` to a grey frame. Non-finite samples are inpainted from their neighbours. */
function describeLoad(buffers: Buffers, input: Surface, range: Range, { width, height, region }: Images) {
  const frameSize = [width, height] as const;
  const origin = [0, 0] as const;
  const source = bindRows(input, width, 0, height);
  const levels = buffers.upload(encodeLevels({ range, intensity: 'log', blend: 1 }));
  return readWindow(
    { frameSize, windowSize: frameSize, coreEnd: frameSize, windowOrigin: origin, coreStart: origin, fillPx: TILE_PX },
    { source, destination: source, levels },
    region,
  );
}

function createEstimate(level: NoiseLevel, selected: Uint32Array, frame: Images, [black, white]: Range): NoiseEstimate {
  const convertToSampleUnits = (greyLevels: number) => (greyLevels * Math.abs(white - black)) / 255;
  const [columns] = computeTileGrid(frame);
  const getTileRegion = (tile: number) => ({
    x: (tile % columns) * TILE_PX,
    y: Math.floor(tile / columns) * TILE_PX,
    width: TILE_PX,
    height: TILE_PX,
  });
  return {
    sigma: convertToSampleUnits(level.sigma),
    doubt: FALLBACK_REASONS[level.fallbackReason],
    members: level.members.map(convertToSampleUnits),
    mean: convertToSampleUnits(level.mean),
    combiner: convertToSampleUnits(level.combiner),
    closedForm: convertToSampleUnits(level.closedForm),
    regions: [...selected.keys()].filter((tile) => selected[tile]).map(getTileRegion),
  };
}

async function buildEstimator(
  buffers: Buffers,
  stages: NoiseStages,
  options: NoiseEstimatorOptions,
): Promise<NoiseEstimator> {
  const { device } = buffers;
  const { width, height, sampleType = 'uint8', range = getSampleRange(sampleType) } = options;
  const format = getGpuFormat(sampleType);
  const samples = new SAMPLE_ARRAYS[format](roundUp(width * height, 4));
  const { frame, upload, noise, level, selected, staging, dispatchLists } = await runWithErrorScopes(device, () => {
    const frame = { images: 1, width, height, region: buffers.allocate(4 * width * height) };
    const [upload, noise] = [buffers.allocate(samples.byteLength), buffers.allocate(4 * width * height)];
    const [level, selected] = [buffers.allocate(NoiseLevel.sizeBytes), buffers.allocate(4 * countTiles(frame))];
    const dispatchLists = [
      stages(frame, level, selected),
      describeLoad(buffers, { buffer: upload.memory, format }, format === sampleType ? range : [0, 1], frame),
      [computeLookupNoise(frame, noise, level)],
    ] as const;
    return {
      frame,
      upload,
      noise,
      level,
      selected,
      staging: buffers.allocateStaging(noise.sizeBytes),
      dispatchLists,
    };
  });
  const [estimatePlan, loadPlan, noisePlan] = await createPlans(buffers, dispatchLists);

  const lifetime = new Lifetime(device, 'noise estimator', buffers);
  async function estimateFrame(inputFrame: FrameSamples, noiseImage: boolean): Promise<NoiseEstimate> {
    samples.set(
      format === sampleType
        ? inputFrame
        : narrowSamples(inputFrame, sampleType, { range, intensity: 'log', blend: 1 }).samples,
    );
    await runWithErrorScopes(device, () => {
      writeRegion(device, upload, samples);
      for (const plan of [loadPlan, estimatePlan, ...(noiseImage ? [noisePlan] : [])]) plan.submit();
    });
    const noiseLevel = decodeStruct(NoiseLevel, await readRegion(device, level, staging));
    const result = createEstimate(
      noiseLevel,
      new Uint32Array(await readRegion(device, selected, staging)),
      frame,
      range,
    );
    return noiseImage ? { ...result, noise: await readFloats(device, noise, staging) } : result;
  }
  return {
    async run(inputFrame, runOptions = {}) {
      checkOptions(runOptions, { noiseImage: createTypeRule('boolean') });
      const { noiseImage = false } = runOptions;
      checkSamples('frame', inputFrame, sampleType, frame);
      // Copied before queueing, so that the caller may reuse its array while earlier calls finish.
      const frameCopy = copySamples(inputFrame);
      return lifetime.runExclusiveCall(() => estimateFrame(frameCopy, noiseImage));
    },
    bind(passOptions) {
      checkOptions(passOptions, PASS_RULES, ['input', 'output']);
      const { input, range: inputRange, output } = passOptions;
      checkSurface('input', input, frame, 'read');
      if (inputRange !== undefined) checkRange('range', inputRange);
      const copyLevel = createCopyEncoder('output.', output, level);
      return lifetime.bind((passBuffers) => {
        const [load] = createPlansSync(passBuffers, [
          describeLoad(passBuffers, input, inputRange ?? getSurfaceRange(input), frame),
        ]);
        return {
          encode(encoder) {
            load.encode(encoder);
            estimatePlan.encode(encoder);
            copyLevel(encoder);
          },
        };
      });
    },
    ...lifetime.disposers,
  };
}

/** Plans the estimation of OCT noise in frames of one size, on the caller's device. */
export async function createNoiseEstimator(device: GPUDevice, options: NoiseEstimatorOptions): Promise<NoiseEstimator> {
  checkDevice(device);
  checkOptions(options, ESTIMATOR_RULES);
  const { width, height, sampleType, range } = options;
  checkFrameSize(width, height);
  if (sampleType !== undefined) checkSampleType(sampleType);
  if (range !== undefined) checkRange('range', range);
  if (4 * (width + 2 * TILE_PX) * height > getMaxBindingBytes(device.limits)) {
    throw new RangeError(`${width} x ${height} pixels are too many for this device to estimate their noise at once`);
  }
  const ensemble = options.ensemble ?? (await loadBundledModel('oct-noise'));
  return buildWithBuffers(device, async (buffers) =>
    buildEstimator(buffers, await runWithErrorScopes(device, () => loadEnsemble(buffers, ensemble)), options),
  );
}
