// Images in a MATLAB workspace, of version 5 to 7.3.
import { NotAnImageError, SAMPLE_ARRAYS, type SampleType } from '../../data/stack.ts';
import { type ByteSource, readAllBytes } from '../../util/bytes.ts';
import { type Container, countElements, type StoredArray } from '../arrays.ts';
import { openContainer } from '../containers.ts';
import type { ReadContext } from './format.ts';
import { describeStack } from './samples.ts';

/** A matrix with fewer rows or columns, such as a list of coordinates, is an image only if `variable` names it. */
const MIN_SIDE_PIXELS = 16;
const MAX_STRUCT_DEPTH = 8;
const MAX_LISTED_NAMES = 12;

interface Variable {
  /** As in MATLAB: `scan.image`. */
  name: string;
  /** Rows, columns, and any further axes. */
  size: number[];
  sampleType: SampleType;
}

const toPath = (name: string) => name.replaceAll('.', '/');

/** Lists the real matrices under `path`. Version 7.3 keeps the contents of cells under names that start with `#`. */
function listVariables(file: Container, path: string[] = []): Variable[] {
  const array = path.length > 0 ? file.getArray(path.join('/')) : undefined;
  if (!array) {
    const names = path.length < MAX_STRUCT_DEPTH ? file.listChildren(path.join('/')) : [];
    return names.filter((name) => !name.startsWith('#')).flatMap((name) => listVariables(file, [...path, name]));
  }
  const className = file.getAttribute(path.join('/'), 'MATLAB_class') ?? 'double';
  if (array.complex || array.shape.length < 2 || className === 'char') return [];
  const type = { single: 'float32', logical: 'uint8' }[className] ?? className;
  const sampleType = Object.hasOwn(SAMPLE_ARRAYS, type) ? (type as SampleType) : 'float64';
  return [{ name: path.join('.'), size: array.shape.toReversed(), sampleType }];
}

function selectVariable(variables: Variable[], name?: string): Variable {
  const images = variables.filter(({ size }) => size.slice(0, 2).every((length) => length >= MIN_SIDE_PIXELS));
  const [selected, other] = name === undefined ? images : variables.filter((variable) => variable.name === name);
  if (selected && !other) return selected;
  if (images.length === 0)
    throw new NotAnImageError('a MAT file with no real matrix that is large enough for an image');
  const choices = images.slice(0, MAX_LISTED_NAMES).map((image) => `${image.name} (${image.size.join(' x ')})`);
  const list = `${choices.join(', ')}${images.length > choices.length ? ', ...' : ''}`;
  throw name === undefined
    ? new Error(`the file has several images; choose one with --variable: ${list}`)
    : new NotAnImageError(`the file has no real matrix named ${name}; its images are ${list}`);
}

/** Reads `rows x columns x frames...`. As in MATLAB's toolboxes, a third axis of size 3 is RGB. */
export async function readStack(source: ByteSource, { variable: requestedName }: ReadContext) {
  const bytes = await readAllBytes(source);
  // A container is open only while it is read, because a stack has no `close`.
  const open = async () => (await openContainer(bytes)) ?? Promise.reject(new Error('the MAT file is damaged'));
  const described = await open();
  let variable: Variable;
  try {
    variable = selectVariable(listVariables(described), requestedName);
  } finally {
    described.destroy();
  }
  const [height = 0, width = 0, ...otherSizes] = variable.size;
  const channels = [1, 3].includes(otherSizes[0] as number) ? (otherSizes.shift() as number) : 1;
  const extraAxes = otherSizes.map((size) => ({ size, step: null }));
  const info = describeStack({ width, height, channels, sampleType: variable.sampleType, extraAxes });
  const frameLength = width * height * channels;

  /** MATLAB stores each channel column by column. */
  function transposeFrame(values: ArrayLike<number>, firstIndex: number) {
    const frame = new SAMPLE_ARRAYS[info.sampleType](frameLength);
    for (let channel = 0, index = firstIndex; channel < channels; channel++) {
      for (let x = 0; x < width; x++) {
        for (let y = 0; y < height; y++) frame[channels * (y * width + x) + channel] = values[index++] as number;
      }
    }
    return frame;
  }
  async function* frames() {
    const file = await open();
    try {
      const array = file.getArray(toPath(variable.name)) as StoredArray;
      // One index of the last axis is read at a time, unless that axis is part of a frame.
      const partIndices = otherSizes.length > 0 ? Array(otherSizes.at(-1)).keys() : [undefined];
      for (const partIndex of partIndices) {
        const { real } = array.read(partIndex);
        for (let index = 0; index < countElements(otherSizes.slice(0, -1)); index++)
          yield transposeFrame(real, index * frameLength);
      }
    } finally {
      file.destroy();
    }
  }
  return { info, frames };
}
