import { restoreMean } from '../data/envelope.ts';
import { checkFrameSize } from '../data/image.ts';
import {
  type FrameLevels,
  getSampleRange,
  LEVEL_RULES,
  type LevelOptions,
  resolveLevels,
  type Scale,
} from '../data/levels.ts';
import { checkSamples, copySamples, matchClamping, narrowSamples, SAMPLE_TYPE_RULE } from '../data/samples.ts';
import type { FrameSamples, SampleType } from '../data/stack.ts';
import { getGpuFormat, getSurfaceRange, getValueFormat, type Surface } from '../kernels/surface.ts';
import {
  checkDevice,
  checkOptions,
  createEnumRule,
  createNumberRule,
  NOT_NULL,
  type OptionRules,
} from '../runtime/arguments.ts';
import { buildWithBuffers } from '../runtime/buffers.ts';
import { retryWithSmallerChunks, runWithErrorScopes } from '../runtime/errors.ts';
import { type Destroyable, Lifetime } from '../runtime/lifetime.ts';
import type { Plan } from '../runtime/plan.ts';
import { bindPass, type DespecklePass, type PassOptions } from './bound-pass.ts';
import { buildWithFilter, copyFilterChoice, FILTER_RULES, type FilterChoice } from './choose-filter.ts';
import { planFrame } from './frame-plan.ts';
import { createHostFrames } from './host-frames.ts';

export interface DespecklerOptions extends FilterChoice, LevelOptions {
  width: number;
  height: number;
  /**
   * The element type of the arrays that `run` takes; `uint8` by default. The default `range` is the type's full range,
   * or 0 to 1 for floats.
   */
  sampleType?: SampleType;
  /** Shorthand for the sample types `uint8` and `uint16`. */
  bitDepth?: 8 | 16;
  /** Shorthand for the range `[0, whiteLevel]`, such as 4095 for 12-bit data. */
  whiteLevel?: number;
  /** Larger frames are tiled, which bounds GPU memory and changes no pixel by more than one grey level. */
  maxTilePixels?: number;
}

export interface FrameOptions extends LevelOptions {
  /** One byte per pixel. Where it is 0, the pixel is returned unchanged and does not affect its neighbours. */
  mask?: Uint8Array | Uint8ClampedArray;
}

export interface Despeckler extends Destroyable {
  /** The GPU work of one unmasked frame, for timing and profiling. */
  plans: readonly Plan[];
  /** Filters one row-major grey frame. Calls may be concurrent, and their transfers then overlap. */
  run<Frame extends Uint8Array | Uint8ClampedArray | Uint16Array | FrameSamples>(
    frame: Frame,
    options?: FrameOptions,
  ): Promise<Frame>;
  /** Creates a pass that filters between the caller's buffers or textures. */
  bind(options: PassOptions): DespecklePass;
  /** Frees the GPU memory of the despeckler and its passes. A `using` declaration calls it at the end of the scope. */
  destroy(): void;
}

export interface MultiFrameDespeckler extends Despeckler {
  /** `neighbours` are the other frames that the model reads, in order. Where the mask is 0, none of them is read. */
  runWithNeighbours(frame: FrameSamples, neighbours: FrameSamples[], options?: FrameOptions): Promise<FrameSamples>;
}

const DEFAULT_MAX_TILE_PIXELS = 2048 ** 2;
/** After an out-of-memory error, the tile size is halved repeatedly, down to this. */
const MIN_RETRY_TILE_PIXELS = 512 ** 2;
const MAX_GREY_STEPS = 65_535;

export const MAX_TILE_PIXELS_RULE = createNumberRule(1, Infinity);
export const WHITE_LEVEL_RULE = {
  expected: 'a positive number',
  accepts: createNumberRule(Number.MIN_VALUE, Number.MAX_VALUE).accepts,
};

const DESPECKLER_RULES: OptionRules<DespecklerOptions> = {
  width: NOT_NULL,
  height: NOT_NULL,
  ...FILTER_RULES,
  ...LEVEL_RULES,
  sampleType: SAMPLE_TYPE_RULE,
  bitDepth: { ...createEnumRule([8, 16]), expected: '8 or 16' },
  whiteLevel: WHITE_LEVEL_RULE,
  maxTilePixels: MAX_TILE_PIXELS_RULE,
};

function describeSamples(options: DespecklerOptions) {
  const { bitDepth = 8, sampleType = `uint${bitDepth}`, whiteLevel } = options;
  const fullRange = getSampleRange(sampleType);
  if (whiteLevel !== undefined && !sampleType.startsWith('float') && !(whiteLevel >= 1 && whiteLevel <= fullRange[1])) {
    throw new RangeError(`whiteLevel must be from 1 to ${fullRange[1]}, not ${whiteLevel}`);
  }
  const range = whiteLevel === undefined ? fullRange : ([0, whiteLevel] as const);
  return { sampleType, levels: resolveLevels({ range, intensity: 'log', blend: 1 }, options) };
}

/** Returns the number of grey steps from black to white that a filter must distinguish. */
export function countGreySteps(sampleType: SampleType, { range, intensity }: Scale): number {
  const hasIntegerSteps = intensity === 'log' && !sampleType.startsWith('float') && range.every(Number.isInteger);
  return hasIntegerSteps ? Math.min(Math.abs(range[1] - range[0]), MAX_GREY_STEPS) : MAX_GREY_STEPS;
}

/** Plans the despeckling of frames of one size on the caller's device. */
export async function createDespeckler(device: GPUDevice, options: DespecklerOptions): Promise<Despeckler> {
  const { runWithNeighbours, ...despeckler } = await buildDespeckler(device, options, false);
  return despeckler;
}

/** Unless `usesNeighbours`, a multi-frame model is reduced to one frame. */
export async function buildDespeckler(
  device: GPUDevice,
  options: DespecklerOptions,
  usesNeighbours: boolean,
): Promise<MultiFrameDespeckler> {
  checkDevice(device);
  checkOptions(options, DESPECKLER_RULES);
  const { width, height, maxTilePixels = DEFAULT_MAX_TILE_PIXELS } = options;
  checkFrameSize(width, height);
  const { sampleType, levels: defaults } = describeSamples(options);
  const format = getGpuFormat(sampleType);
  const { buffers, frame, host } = await buildWithFilter(
    device,
    copyFilterChoice(options),
    countGreySteps(sampleType, defaults),
    (createFilter) =>
      retryWithSmallerChunks(Math.min(maxTilePixels, 2 ** 30), MIN_RETRY_TILE_PIXELS, (tilePixels) =>
        buildWithBuffers(device, async (buffers) => {
          const filter = await runWithErrorScopes(device, () => createFilter(buffers, usesNeighbours));
          const frame = await planFrame(buffers, filter, { width, height }, tilePixels);
          return {
            buffers,
            frame,
            host: await runWithErrorScopes(device, () => createHostFrames(buffers, frame, format)),
          };
        }),
      ),
  );

  const lifetime = new Lifetime(device, 'despeckler', buffers);
  const getDefaultLevels = (input: Surface) =>
    getValueFormat(input) === sampleType ? defaults : { ...defaults, range: getSurfaceRange(input) };

  /** The first of `frames` is filtered, and the others are its neighbours. */
  async function filterSamples(frames: FrameSamples[], mask: Uint8Array | undefined, levels: FrameLevels) {
    if (format === sampleType) return host.run(frames, mask, levels);
    const narrowedFrames = frames.map((samples) => narrowSamples(samples, sampleType, levels));
    const narrowed = narrowedFrames[0] as ReturnType<typeof narrowSamples>;
    return narrowed.widen(
      await host.run(
        narrowedFrames.map(({ samples }) => samples),
        mask,
        narrowed.levels,
      ),
    );
  }

  async function filterEnvelope(frames: FrameSamples[], mask: Uint8Array | undefined, levels: FrameLevels) {
    // The caller may reuse both arrays as soon as `run` returns.
    const [original, originalMask] = [copySamples(frames[0] as FrameSamples), mask && new Uint8Array(mask)];
    if (levels.blend === 0) return original;
    return restoreMean(original, await filterSamples(frames, mask, { ...levels, blend: 1 }), originalMask, levels);
  }

  const runWithNeighbours = <Frame>(inputFrame: Frame, neighbours: FrameSamples[], frameOptions: FrameOptions = {}) =>
    lifetime.runCall(async () => {
      checkOptions(frameOptions, { ...LEVEL_RULES, mask: NOT_NULL });
      const mask = frameOptions.mask as Uint8Array | undefined;
      const samples = inputFrame as FrameSamples;
      checkSamples('frame', samples, sampleType, frame.size);
      if (mask !== undefined) checkSamples('mask', mask, 'uint8', frame.size);
      const levels = resolveLevels(defaults, frameOptions);
      return matchClamping(
        inputFrame,
        await (levels.intensity === 'linear' ? filterEnvelope : filterSamples)([samples, ...neighbours], mask, levels),
      ) as Frame;
    });

  return {
    plans: host.plans,
    runWithNeighbours,
    run: (inputFrame, frameOptions) => runWithNeighbours(inputFrame, [], frameOptions),
    bind: (passOptions) => lifetime.bind((passBuffers) => bindPass(passBuffers, frame, passOptions, getDefaultLevels)),
    ...lifetime.disposers,
  };
}
