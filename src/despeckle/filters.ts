import { bilateral, median, srad } from '../kernels/despeckle/local-filters.ts';
import {
  blockwiseNonLocalMeans,
  GPU_NON_LOCAL_TUNING,
  type NonLocalTuning,
  nonLocalMeans,
} from '../kernels/despeckle/non-local.ts';
import type { Images } from '../kernels/images.ts';
import type { KernelPath } from '../kernels/nn/backend.ts';
import type { Model } from '../nn/model.ts';
import { getFrameCount, takesTable } from '../nn/network.ts';
import { describeForward, loadNetwork } from '../nn/passes.ts';
import { createStillModel } from '../nn/still-model.ts';
import { type Buffers, getMaxBindingBytes } from '../runtime/buffers.ts';
import { readCapabilities } from '../runtime/capabilities.ts';
import type { Dispatch } from '../runtime/shader.ts';
import type { ClassicalMethod, SigmaMethod } from './methods.ts';
import type { FilterGeometry } from './tiling.ts';

/** The interface of every method. A filter that uses statistics of the full image has an infinite halo. */
export interface Filter extends FilterGeometry {
  /** Runs once, before the first frame. */
  prepare: Dispatch[];
  /** The consecutive frames that `input` holds, of which the middle one is filtered. By default 1. */
  frameCount?: number;
  describe(input: Images, output: Images): Dispatch[];
}

export function createNetworkFilter(
  buffers: Buffers,
  backend: KernelPath,
  model: Model,
  usesNeighbours = false,
): Filter {
  if (takesTable(model.network))
    throw new Error(`the model is a ${model.network.name} network, which cannot filter images`);
  const network = loadNetwork(buffers, backend, usesNeighbours ? model : createStillModel(model));
  const { stridePx, haloPx } = network.graph;
  return {
    stridePx,
    haloPx,
    frameCount: usesNeighbours ? getFrameCount(model.network) : 1,
    prepare: network.weights.pack,
    describe: (input, output) => describeForward(network, input, output),
  };
}

/** The paper's background rectangle (x, y, width, height), as fractions of its 502 x 801 images. */
const PAPER_REGION = [153 / 502, 336 / 801, 156 / 502, 163 / 801] as const;

function resolveSpeckleRegion({ width, height }: Images, requestedRegion?: readonly [number, number, number, number]) {
  const [x, y, widthFraction, heightFraction] = PAPER_REGION;
  const region = requestedRegion ?? [
    Math.floor(x * width + 1e-9),
    Math.floor(y * height + 1e-9),
    Math.ceil(widthFraction * width - 1e-9),
    Math.ceil(heightFraction * height - 1e-9),
  ];
  if (region[0] + region[2] > width || region[1] + region[3] > height)
    throw new RangeError(`region ${region} lies outside the image of ${width} x ${height}`);
  return region;
}

const CPU_NON_LOCAL_TUNING: NonLocalTuning = { budgetBytes: 16 << 20, stretch: 1024, stripRows: 8 };

function selectNonLocalTuning(device: GPUDevice): NonLocalTuning {
  const tuning = readCapabilities(device).software ? CPU_NON_LOCAL_TUNING : GPU_NON_LOCAL_TUNING;
  return { ...tuning, budgetBytes: Math.min(getMaxBindingBytes(device.limits), tuning.budgetBytes) };
}

export function createClassicalFilter(
  device: GPUDevice,
  method: Exclude<ClassicalMethod, SigmaMethod>,
  whiteLevel: number,
): Filter {
  const createFilter = (haloPx: number, describe: Filter['describe']) => ({
    stridePx: 1,
    haloPx,
    prepare: [],
    describe,
  });
  switch (method.name) {
    case 'srad':
      return createFilter(Infinity, (input, output) =>
        srad(input, output, {
          ...method,
          region: resolveSpeckleRegion(input, method.region),
          software: readCapabilities(device).software,
        }),
      );
    case 'median': {
      const axial = method.shape === 'axial';
      const window = { ROWS: method.windowPx, COLUMNS: axial ? 1 : method.windowPx, ZERO_PADDED: axial };
      return createFilter(method.windowPx >> 1, (input, output) => [median(input, output, window, whiteLevel)].flat());
    }
    case 'bilateral':
      return createFilter(method.windowPx >> 1, (input, output) => [bilateral(input, output, method)]);
    case 'nlm':
      return createFilter((method.searchPx >> 1) + (method.patchPx >> 1), (input, output) =>
        nonLocalMeans(input, output, method, selectNonLocalTuning(device)),
      );
    case 'obnlm':
      return createFilter(Infinity, (input, output) =>
        blockwiseNonLocalMeans(input, output, method, selectNonLocalTuning(device)),
      );
  }
}

export type FilterFactory = (buffers: Buffers, usesNeighbours?: boolean) => Filter;
