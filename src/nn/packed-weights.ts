// Master weights are f32, in PyTorch's order. Packed weights are copies in the backend's layout and precision.
import { getWindowTap } from '../kernels/nn/conv.ts';
import { foldWeights } from '../kernels/nn/fold.ts';
import type { ConvBackend, ConvLaunch, ConvMode, ConvWeights } from '../kernels/nn/interfaces.ts';
import { packWeights } from '../kernels/nn/optimizer.ts';
import { CHANNEL_ALIGNMENT } from '../kernels/nn/tensor.ts';
import { type Buffers, OFFSET_ALIGNMENT_BYTES, type Region, sliceRegion } from '../runtime/buffers.ts';
import type { Dispatch } from '../runtime/shader.ts';
import { roundUp } from '../util/math.ts';
import type { FoldedLayers } from './folds.ts';
import type { WeightSet } from './graph.ts';
import type { LoweredNetwork } from './lowering.ts';

type PackedConv = Pick<ConvLaunch, 'mode' | 'weights' | 'transformed'>;

/** A network's weights as its convolutions read them. */
export interface PackedWeights {
  /** Dense layers read the master weights directly. */
  master: Region;
  /** Computes the packed weights from the master weights. */
  pack: Dispatch[];
  getForward(weightSet: WeightSet): PackedConv;
  getBias(weightSet: WeightSet): Region;
  /** For the convolution that computes `channelCount` channels of the input gradient from the output gradient. */
  getBackward(weightSet: WeightSet, channelCount: number): PackedConv;
}

const isTransposed = (set: WeightSet) => set.op === 'transposedConv';
const getForwardMode = (set: WeightSet) =>
  isTransposed(set) ? 'up' : set.taps === 25 ? 'folded' : set.stride === 2 ? 'down' : 'same';
const getBackwardMode = (set: WeightSet) => (isTransposed(set) ? 'down' : set.stride === 2 ? 'up' : 'same');

/**
 * The master index of each packed weight, or -1 for padding. Master weights describe a correlation from their second
 * axis to their first. With `isFlipped` it runs the other way, which swaps the axes and rotates the taps by 180 degrees.
 */
function computeWeightTable(
  backend: ConvBackend,
  set: WeightSet,
  mode: ConvMode,
  inputs: number,
  outputs: number,
  isFlipped: boolean,
): IndexTable {
  const { length, indexOf } = backend.getWeightLayout(mode, inputs, outputs);
  const { taps } = set;
  // A kernel of 1 x 1 or 2 x 2 leaves zeros in the other taps of a 3 x 3 window.
  const lastWindowTap = Math.max(taps, 9) - 1;
  const secondAxis = isTransposed(set) ? set.outputs : set.inputs;
  const masterIndices = new Int32Array(length).fill(-1);
  for (let output = 0; output < outputs; output++) {
    for (let input = 0; input < inputs; input++) {
      const firstTap = set.firstWeight + taps * (isFlipped ? input * secondAxis + output : output * secondAxis + input);
      for (let tap = 0; tap < taps; tap++) {
        const windowTap = getWindowTap(tap, taps);
        masterIndices[indexOf(output, input, isFlipped ? lastWindowTap - windowTap : windowTap)] = firstTap + tap;
      }
    }
  }
  return { masterIndices, conv: { mode, inputCount: inputs, outputCount: outputs, tapCount: taps } };
}

const computeBiasIndices = ({ outputs, firstBias }: WeightSet) =>
  Int32Array.from({ length: roundUp(outputs, CHANNEL_ALIGNMENT) }, (_, index) =>
    index < outputs ? firstBias + index : -1,
  );

interface IndexTable {
  masterIndices: Int32Array;
  /** Absent for biases. */
  conv?: Omit<ConvWeights, 'weights'>;
}

/** The master indices of every array of weights or biases that the network's operations read, by key. */
function computeIndexTables({ backend, operations, purpose }: LoweredNetwork): Map<string, IndexTable> {
  const tables = new Map<string, IndexTable>();
  function addForwardTable(set: WeightSet, inputs: number): void {
    tables.getOrInsertComputed(`${set.name} forward`, () =>
      computeWeightTable(backend, set, getForwardMode(set), inputs, set.outputs, isTransposed(set)),
    );
  }
  for (const operation of operations) {
    if (operation.op !== 'conv' && operation.op !== 'foldedConv') continue;
    const set = operation.op === 'conv' ? operation.weightSet : operation.foldedSet;
    addForwardTable(set, set.inputs);
    tables.set(`${set.name} bias`, { masterIndices: computeBiasIndices(set) });
    if (operation.op === 'foldedConv') addForwardTable(operation.skipSet, operation.skip.channels);
    const { trainedChannels } = operation.source;
    if (purpose === 'inference' || trainedChannels === 0) continue;
    tables.getOrInsertComputed(`${set.name} backward ${trainedChannels}`, () =>
      computeWeightTable(backend, set, getBackwardMode(set), set.outputs, trainedChannels, !isTransposed(set)),
    );
  }
  return tables;
}

/** Tables share a buffer up to this many values, so that it and its indices fit any device's bindings. */
const MAX_SHARED_LENGTH = 2 ** 24;

export function createPackedWeights(buffers: Buffers, network: LoweredNetwork, master: Region): PackedWeights {
  const { backend, operations } = network;
  const { bytesPerValue } = backend;
  const groups: { length: number; entries: [key: string, table: IndexTable, startIndex: number][] }[] = [];
  for (const [key, table] of computeIndexTables(network)) {
    const length = roundUp(table.masterIndices.length, OFFSET_ALIGNMENT_BYTES / bytesPerValue);
    let group = groups.at(-1);
    if (!group || group.length + length > MAX_SHARED_LENGTH) {
      group = { length: 0, entries: [] };
      groups.push(group);
    }
    group.entries.push([key, table, group.length]);
    group.length += length;
  }

  const folds: FoldedLayers[] = operations.filter((operation) => operation.op === 'foldedConv');
  const pack = folds.map(({ fold, foldedSet }) => foldWeights(fold, foldedSet, master));
  const biases = new Map<string, Region>();
  const convs = new Map<string, PackedConv>();
  const allocate = (sizeBytes: number) => buffers.allocate(sizeBytes);
  for (const { length, entries } of groups) {
    const masterIndices = new Int32Array(length).fill(-1);
    for (const [, table, startIndex] of entries) masterIndices.set(table.masterIndices, startIndex);
    const packed = allocate(length * bytesPerValue);
    pack.push(packWeights(backend, { packed, master, masterIndices: buffers.upload(masterIndices) }));
    for (const [key, { masterIndices: tableIndices, conv }, startIndex] of entries) {
      const weights = sliceRegion(packed, startIndex * bytesPerValue, tableIndices.length * bytesPerValue);
      const transformed = conv && backend.describeWeightTransform?.({ ...conv, weights }, allocate);
      if (transformed) pack.push(transformed.dispatch);
      if (conv) convs.set(key, { mode: conv.mode, weights, transformed });
      else biases.set(key, weights);
    }
  }
  return {
    master,
    pack,
    getForward: (set) => convs.get(`${set.name} forward`) as PackedConv,
    getBias: (set) => biases.get(`${set.name} bias`) as Region,
    getBackward: (set, channelCount) => convs.get(`${set.name} backward ${channelCount}`) as PackedConv,
  };
}
