// The caller's own arrays as training data: their validation, and their division into two sets.
import { formatCount } from '../data/schema.ts';
import { countElements } from '../formats/arrays.ts';
import { checkFinite, createShapeRule, type NdArray } from '../nn/float-arrays.ts';
import { buildGraph } from '../nn/graph.ts';
import { getFrameCount, type Network, takesTable } from '../nn/network.ts';
import { MIN_CROP_PX, type Recipe } from '../nn/recipe.ts';
import { checkArgument, checkOptions, OBJECT, type Rule } from '../runtime/arguments.ts';
import { clamp, createArray } from '../util/math.ts';
import { getLoss, getLossType } from './losses.ts';
import type { PairSet } from './pairs.ts';

/** One image, with arrays of the shape `[channels, height, width]`, or a table, with arrays of `[rows, columns]`. */
export interface Sample {
  input: NdArray;
  /** It has the network's output channels. For `softmaxCrossEntropy` it has one, which holds the index of the class. */
  target: NdArray;
  /** For the loss `interface`: 1 on tissue interfaces, else 0. */
  interfaces?: NdArray;
}

export interface SampleData {
  /** A list of images, which may differ in size, or one table. The arrays are not copied. */
  samples: Sample[] | Sample;
  /** By default the last tenth of the images, or every tenth row of a table. */
  validation?: Sample[] | Sample;
}

/** `name` identifies the sample in errors. */
export type NamedSample = Sample & { name: string };
export type SampleSets = Record<PairSet, [NamedSample, ...NamedSample[]]>;

/** One in this many samples is held out for validation. */
const VALIDATION_PERIOD = 10;
const MAX_DEFAULT_CROP_PX = 128;
const TABLE_DEFAULTS = { steps: 2000, batchSize: 256, optimizer: 'adam' } as const;

const NUMERIC_ARRAY: Rule = {
  expected: 'a typed array of numbers, such as a Float32Array',
  accepts: (value) => ArrayBuffer.isView(value) && typeof Object(value)[0] === 'number',
};

function checkSample(name: string, sample: Sample, isTable: boolean): NamedSample {
  checkOptions(sample, { input: OBJECT, target: OBJECT, interfaces: OBJECT }, ['input', 'target'], name);
  const shapeRule = createShapeRule(isTable ? 'rows, columns' : 'channels, height, width');
  const formatSize = ({ shape }: NdArray) => (isTable ? `${shape[0]} rows` : `${shape[2]} x ${shape[1]} pixels`);
  for (const key of ['input', 'target', 'interfaces'] as const) {
    const [array, arrayName] = [sample[key], `${name}.${key}`];
    if (!array) continue;
    const { shape, data } = array;
    checkArgument(`${arrayName}.shape`, shape, shapeRule);
    checkArgument(`${arrayName}.data`, data, NUMERIC_ARRAY);
    if (data.length !== countElements(shape))
      throw new RangeError(`${arrayName}.data must have ${shape.join(' x ')} values, not ${data.length}`);
    if (formatSize(array) !== formatSize(sample.input))
      throw new RangeError(
        `${arrayName} must have ${formatSize(sample.input)}, as its input, not ${formatSize(array)}`,
      );
    checkFinite(`${arrayName}.data`, data);
  }
  return { ...sample, name };
}

function checkSet(name: string, samples: Sample[] | Sample, isTable: boolean) {
  const list = Array.isArray(samples)
    ? samples.map((sample, index) => checkSample(`${name}[${index}]`, sample, isTable))
    : [checkSample(name, samples, isTable)];
  if (list.length === 0 || (isTable && list.length > 1))
    throw new RangeError(`${name} must hold ${isTable ? 'one table' : 'an image'}, not ${list.length}`);
  return list as SampleSets[PairSet];
}

/** Copies the rows at `rowIndices` into `destination`. */
export function copyRows(
  { shape: [, columnCount = 0], data }: NdArray,
  rowIndices: number[],
  destination: Float32Array,
) {
  for (const [index, row] of rowIndices.entries())
    destination.set(data.subarray(row * columnCount, (row + 1) * columnCount), index * columnCount);
}

/** Tables are often sorted, so their last rows would not represent the others. */
function splitTable(table: NamedSample): SampleSets {
  const rows = createArray(table.input.shape[0] as number, (row) => row);
  function selectRows(isValidation: boolean): [NamedSample] {
    const rowIndices = rows.filter((row) => (row % VALIDATION_PERIOD === 0) === isValidation);
    function selectArray(array: NdArray): NdArray {
      const shape = array.shape.with(0, rowIndices.length);
      const data = new Float32Array(countElements(shape));
      copyRows(array, rowIndices, data);
      return { shape, data };
    }
    return [{ name: table.name, input: selectArray(table.input), target: selectArray(table.target) }];
  }
  return { training: selectRows(false), validation: selectRows(true) };
}

/** Validates the arrays, without a recipe. */
export function parseSamples(
  network: Network,
  { samples, validation }: SampleData,
): Partial<SampleSets> & Pick<SampleSets, 'training'> {
  const isTable = takesTable(network);
  return {
    training: checkSet('data.samples', samples, isTable),
    ...(validation !== undefined && { validation: checkSet('data.validation', validation, isTable) }),
  };
}

type ParsedSamples = ReturnType<typeof parseSamples>;

const listSamples = ({ training, validation }: ParsedSamples) => [...training, ...(validation ?? [])];

/** The recipe's defaults that depend on the data: crops that fit every image, or batches that fit the table. */
export function getSampleDefaults(network: Network, sets: ParsedSamples): Partial<Recipe> {
  if (takesTable(network))
    return {
      ...TABLE_DEFAULTS,
      batchSize: Math.min(TABLE_DEFAULTS.batchSize, sets.training[0].input.shape[0] as number),
    };
  const stepPx = Math.max(MIN_CROP_PX, buildGraph(network).stridePx);
  const minSidePx = listSamples(sets).reduce((side, { input }) => Math.min(side, ...input.shape.slice(1)), Infinity);
  return { cropPx: clamp(minSidePx - (minSidePx % stepPx), stepPx, MAX_DEFAULT_CROP_PX) };
}

/** Throws unless every sample suits the network and the recipe. */
function checkSamplesFit(network: Network, recipe: Recipe, sets: ParsedSamples): void {
  const [graph, isTable, loss] = [buildGraph(network), takesTable(network), getLoss(recipe)];
  const { isValidLabel } = getLossType(loss);
  const countChannels = (array: NdArray) => array.shape[Number(isTable)];
  // A network that reads neighbouring frames takes either all of them or one, which it repeats.
  const frameCount = getFrameCount(network);
  const inputCount = frameCount > 1 && countChannels(sets.training[0].input) !== 1 ? frameCount : graph.inputChannels;
  const [firstName, lastName] = [network.layers[0]?.name, network.layers.at(-1)?.name];
  const expectedCounts: [key: keyof Sample, count: number, purpose: string][] = [
    ['input', inputCount, `for the layer ${firstName}`],
    isValidLabel ? ['target', 1, 'of labels'] : ['target', graph.outputChannels, `for the layer ${lastName}`],
  ];
  if (loss.name === 'interface') expectedCounts.push(['interfaces', 1, 'for the loss interface']);
  for (const sample of listSamples(sets)) {
    for (const [key, expected, purpose] of expectedCounts) {
      const actual = sample[key] ? countChannels(sample[key]) : 0;
      if (actual !== expected) {
        const count = formatCount(expected, isTable ? 'column' : 'channel');
        throw new RangeError(`${sample.name}.${key} must have ${count} ${purpose}, not ${actual}`);
      }
    }
    const { data } = sample.target;
    const index = isValidLabel ? data.findIndex((label) => !isValidLabel(loss, label, graph.outputChannels)) : -1;
    if (index >= 0) {
      throw new RangeError(
        `${sample.name}.target.data[${index}] must be a class from 0 to ${graph.outputChannels - 1}, or loss.ignoreLabel, not ${data[index]}`,
      );
    }
    const [, height = 0, width = 0] = sample.input.shape;
    if (!isTable && Math.min(width, height) < recipe.cropPx)
      throw new RangeError(
        `${sample.name}: crops of ${recipe.cropPx} px do not fit an image of ${width} x ${height}; lower the recipe's cropPx`,
      );
  }
  if (recipe.speckleShare)
    throw new RangeError(`with samples, recipe.speckleShare must be 0, not ${recipe.speckleShare}`);
}

/** Checks the samples against the network and the recipe, and holds some out unless there is a validation set. */
export function resolveSampleSets(network: Network, recipe: Recipe, sets: ParsedSamples): SampleSets {
  checkSamplesFit(network, recipe, sets);
  const { training, validation } = sets;
  if (validation) return { training, validation };
  const count = takesTable(network) ? training[0].input.shape[0] : training.length;
  if (count === 1) throw new RangeError('without data.validation, data.samples must hold at least 2 samples, not 1');
  if (takesTable(network)) return splitTable(training[0]);
  const trainingCount = training.length - Math.ceil(training.length / VALIDATION_PERIOD);
  return { training: training.slice(0, trainingCount), validation: training.slice(trainingCount) } as SampleSets;
}
