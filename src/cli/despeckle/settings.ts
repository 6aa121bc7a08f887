import { createHash } from 'node:crypto';
import packageJson from '../../../package.json' with { type: 'json' };
import type { Intensity } from '../../data/levels.ts';
import type { Modality } from '../../data/modality.ts';
import type { AxisOrder, StackInfo, StackReader } from '../../data/stack.ts';
import type { ClassicalName, Method } from '../../despeckle/methods.ts';
import type { NeighbourMode } from '../../despeckle/neighbour-stage.ts';
import type { FrameSettings } from '../../despeckle/stack.ts';
import type { PixelFormat } from '../../formats/raw-frames.ts';
import type { Shard } from '../../jobs/shard.ts';
import type { BackendName } from '../../kernels/nn/backend.ts';
import type { Model } from '../../nn/model.ts';
import { getStats } from '../../node/file-system.ts';
import { readModel } from '../../node/files.ts';
import { openStackFile } from '../../node/stack-files.ts';
import type { CommonOptions } from '../options.ts';

export interface DespeckleOptions extends CommonOptions {
  output: string;
  modality?: Modality;
  method: 'network' | ClassicalName;
  model?: string;
  blend: number;
  range?: [number, number];
  intensity?: Intensity;
  neighbours?: NeighbourMode;
  axes?: AxisOrder;
  variable?: string;
  mask?: string;
  saveMask?: string;
  redact?: boolean;
  sideBySide?: string;
  lossless?: boolean;
  kernels?: BackendName;
  force?: boolean;
  sequence?: boolean;
  frameRate?: number;
  include?: string[];
  exclude?: string[];
  copyOthers?: boolean;
  dryRun?: boolean;
  npy?: boolean;
  format?: string;
  shard?: Shard;
  size?: [number, number];
  pixelFormat?: PixelFormat;
}

const HASH_DIGITS = 16;

export const hashModel = ({ network, parameters }: Model) =>
  createHash('sha256').update(JSON.stringify(network)).update(parameters).digest('hex').slice(0, HASH_DIGITS);

async function hashStack(stack: StackReader): Promise<string> {
  const hash = createHash('sha256');
  for await (const frame of stack.frames()) hash.update(frame);
  return hash.digest('hex').slice(0, HASH_DIGITS);
}

/** Reads the `--model` and `--mask` files. `record` stores their hashes, because a file name may identify a patient. */
export async function readSettings(options: DespeckleOptions, method: Method) {
  const { modality, blend, range, intensity, neighbours, axes, redact, lossless, kernels } = options;
  const model = options.model === undefined ? undefined : await readModel(options.model);
  const maskPath = options.mask === 'none' ? undefined : options.mask;
  const maskDirectory = maskPath !== undefined && getStats(maskPath)?.isDirectory() ? maskPath : undefined;
  const maskFile = maskPath === undefined || maskDirectory ? undefined : await openStackFile(maskPath);
  const mask = maskFile ?? (options.mask === 'none' ? 'none' : 'auto');
  const record = {
    version: packageJson.version,
    modality: modality ?? 'ultrasound',
    method,
    model: model && hashModel(model),
    blend,
    range,
    intensity,
    neighbours,
    axes,
    variable: options.variable,
    mask: maskDirectory ? 'per file' : typeof mask === 'string' ? mask : await hashStack(mask),
    sequence: options.sequence,
    redact,
    lossless,
    // Without `--modality`, a DICOM header may select OCT instead.
    ignoresHeaderModality: modality === 'ultrasound' || undefined,
  };
  function describeProcessing(declaredModality?: Modality): string {
    const { version, ignoresHeaderModality, ...recordedSettings } = record;
    const parts = Object.entries({ ...recordedSettings, modality: modality ?? declaredModality ?? record.modality })
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => `${key} ${JSON.stringify(value).replaceAll('"', '')}`);
    return `Despeckled by Speckless ${version}: ${parts.join(', ')}`;
  }
  return {
    filter: { modality, method, model, kernels },
    frames: { blend, range, intensity, neighbours, axes, mask, redact } as const satisfies FrameSettings,
    record,
    /** The directory that has a mask for each input. */
    maskDirectory,
    /** Returns the writer options for the result of one input. */
    writeOptions: (info: StackInfo) => ({ description: describeProcessing(info.modality), redact, lossless }),
    /** The model and mask files, which no output may replace. */
    paths: [...(options.model === undefined ? [] : [options.model]), ...(maskFile?.paths ?? [])],
    [Symbol.asyncDispose]: async () => maskFile?.close(),
  };
}

export type Settings = Awaited<ReturnType<typeof readSettings>>;
