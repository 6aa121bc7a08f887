import { checkReader, SCALE_RULES } from '../data/grey-frames.ts';
import { LEVEL_RULES } from '../data/levels.ts';
import { AXIS_ORDERS, type StackReader, type StackWriter } from '../data/stack.ts';
import { type BackendChoice, choosePath } from '../kernels/nn/backend.ts';
import { selectMaskKernels } from '../mask/detector.ts';
import { buildGraph } from '../nn/graph.ts';
import {
  ABORT_SIGNAL,
  checkArgument,
  checkDevice,
  checkOptions,
  createEnumRule,
  createObjectRule,
  createTypeRule,
  NOT_NULL,
  type OptionRules,
} from '../runtime/arguments.ts';
import { copyFilterChoice, FILTER_RULES, type FilterChoice } from './choose-filter.ts';
import { MAX_TILE_PIXELS_RULE } from './despeckler.ts';
import { NEIGHBOUR_MODES } from './neighbour-stage.ts';
import { DespecklerPool, type PoolOptions } from './pool.ts';
import type { FrameSettings, StackResult } from './stack-types.ts';
import { runPasses } from './volume-passes.ts';

export type { FrameResult, FrameSettings, StackResult } from './stack-types.ts';

export type StackOptions = FrameSettings & PoolOptions;

export const STACK_RULES: OptionRules<StackOptions> = {
  ...FILTER_RULES,
  ...LEVEL_RULES,
  ...SCALE_RULES,
  maxTilePixels: MAX_TILE_PIXELS_RULE,
  mask: NOT_NULL,
  redact: createTypeRule('boolean'),
  neighbours: createEnumRule(NEIGHBOUR_MODES),
  axes: createEnumRule(AXIS_ORDERS),
  signal: ABORT_SIGNAL,
  onFrame: createTypeRule('function'),
  onProgress: createTypeRule('function'),
};

/** Matrix shaders take seconds to compile, which pays off only for jobs of at least this many pixels. */
const MIN_MATRIX_PIXEL_COUNT = 4e9;

/** Approximately, for each bundled model. */
const BUNDLED_MACS_PER_PIXEL = { ultrasound: 12_000, oct: 4000 };

/** Selects the backend for a whole job. A stream has an infinite `pixelCount`, but may end at once, so it is a short job. */
export function selectKernels(device: GPUDevice, pixelCount: number, choice: FilterChoice): BackendChoice {
  if (pixelCount === Infinity) return selectKernels(device, 1, choice);
  const { method = 'network', model, modality } = choice;
  if (method !== 'network') return selectMaskKernels(device, pixelCount);
  const macsPerPixel = model
    ? buildGraph(model.network).macsPerPixel
    : BUNDLED_MACS_PER_PIXEL[modality ?? 'ultrasound'];
  const { name } = choosePath(device, 'auto', pixelCount * macsPerPixel);
  if (name !== 'matrix') return name;
  return pixelCount >= MIN_MATRIX_PIXEL_COUNT ? 'auto' : 'portable';
}

/** `despeckleStack` with a `pool` shared between stacks. Rejects as soon as `signal` aborts, even within a frame. */
export function despeckleWithPool(
  pool: DespecklerPool,
  reader: StackReader,
  writer: StackWriter,
  settings: FrameSettings,
): Promise<StackResult> {
  const { signal, range, validRange, mask } = settings;
  // The caller may change its arrays as soon as this has returned.
  const arrays = structuredClone({ range, validRange, ...(ArrayBuffer.isView(mask) && { mask }) });
  return new Promise((resolve, reject) => {
    const rejectOnAbort = () => reject(signal?.reason);
    signal?.addEventListener('abort', rejectOnAbort);
    runPasses(pool, reader, writer, { ...settings, ...arrays })
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', rejectOnAbort));
  });
}

/**
 * Despeckles the scan in each of a reader's frames, appends the frame to the writer, and finishes it. If it rejects,
 * it first calls the writer's `abort`, if there is one. Signed RF rejects with `NotAScanError`.
 */
export async function despeckleStack(
  device: GPUDevice,
  reader: StackReader,
  writer: StackWriter & { abort?(): Promise<void> },
  options: StackOptions = {},
): Promise<StackResult> {
  let pool: DespecklerPool | undefined;
  try {
    checkDevice(device);
    checkReader(reader);
    checkArgument('writer', writer, createObjectRule('an object with append() and finish()', 'append', 'finish'));
    checkOptions(options, STACK_RULES);
    const { width, height, frames } = reader.info;
    const choice = copyFilterChoice(options);
    const { kernels = selectKernels(device, width * height * frames, choice), maxTilePixels } = options;
    pool = new DespecklerPool(device, { ...choice, kernels, maxTilePixels });
    return await despeckleWithPool(pool, reader, writer, options);
  } catch (error) {
    await writer?.abort?.();
    throw error;
  } finally {
    pool?.destroy();
  }
}
