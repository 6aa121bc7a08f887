import { checkExtent, createElementArray, movePoint, type ProbeElement } from '../../data/acquisition.ts';
import { createArray } from '../../util/math.ts';
import {
  type Container,
  countElements,
  interleaveComplex,
  readNumber,
  readNumbers,
  readOptionalNumber,
  readOptionalNumbers,
  requireArray,
  type StoredArray,
} from '../arrays.ts';
import { createCarrier, createProbeElements, deriveRates, parseFrameShape } from './layout.ts';
import { type ChannelFileOptions, FIRST_FIRING, type RecordingEntry, type StoredRecording } from './recording.ts';

// Reads a MATLAB workspace in the MUST toolbox's layout. Time zero is when the first element transmits. MUST has no
// file format, so several transmits come in the forms of its examples: one row of delays or one cell for each.

/** The variables in which scripts keep the delays that they pass to MUST's functions beside `param`. */
const DELAY_VARIABLES = ['txdel', 'TXdelay', 'delaysTX', 'delays', 'dels'];

/** MUST's field names are case-insensitive. */
const findName = (file: Container, parent: string, name: string) =>
  file.listChildren(parent).find((child) => child.toLowerCase() === name.toLowerCase());
const resolveField = (file: Container, struct: string, field: string) =>
  `${struct}/${findName(file, struct, field) ?? field}`;

export function listMustRecordings(file: Container): RecordingEntry[] {
  const names = file.listChildren('');
  const [param, name] = [findName(file, '', 'param'), ['RF', 'IQ'].find((variable) => names.includes(variable))];
  return param && name ? [{ name, read: (options) => readMustFile(file, param, name, options) }] : [];
}

/** Reads a vector, a matrix or a cell array, and returns its vectors of `elementCount` values. */
function readElementRows(file: Container, path: string, elementCount: number): number[][] {
  return file.listEntries(path).flatMap((entry) => {
    const [values, [columnCount = 0, rowCount = 1]] = [readNumbers(file, entry), requireArray(file, entry).shape];
    if (columnCount === elementCount)
      return createArray(rowCount, (row) =>
        createArray(elementCount, (element) => values[element * rowCount + row] as number),
      );
    if (rowCount !== elementCount && values.length > 0)
      throw new Error(`${entry} is ${rowCount} x ${columnCount}, but the data has ${elementCount} elements`);
    return createArray(values.length / elementCount, (row) =>
      values.slice(row * elementCount, (row + 1) * elementCount),
    );
  });
}

/** Returns the delays, in seconds, from `param` or from a variable beside it that describes more transmits. */
function readDelays(file: Container, params: string[], elementCount: number): number[][] {
  const paths = params.map((param) => resolveField(file, param, 'TXdelay'));
  const stated = paths.flatMap((path) => readElementRows(file, path, elementCount));
  const variable = DELAY_VARIABLES.map((name) => findName(file, '', name)).find(Boolean);
  const separate = variable && stated.length < 2 ? readElementRows(file, variable, elementCount) : [];
  if (stated.length + separate.length === 0) throw new Error(`the file has no numeric ${paths[0]}`);
  return separate.length > stated.length ? separate : stated;
}

/** MUST measures depth from the chord of a convex array, and its pitch is a chord too. */
function createElements(file: Container, param: string, count: number): ProbeElement[] {
  const [xs, zs] = readElementRows(file, resolveField(file, param, 'elements'), count);
  if (xs) return createProbeElements(count, (element, axis) => [xs[element], 0, zs?.[element] ?? 0][axis]);
  const pitchMm = 1000 * readNumber(file, resolveField(file, param, 'pitch'));
  const radiusMm = 1000 * readNumber(file, resolveField(file, param, 'radius'), Infinity);
  if (radiusMm === Infinity) return createElementArray(count, pitchMm);
  const elements = createElementArray(count, 2 * radiusMm * Math.asin(pitchMm / 2 / radiusMm), radiusMm);
  const chordDepthMm = elements[0]?.centre[1] ?? 0;
  return elements.map(({ centre, normal }) => ({ centre: movePoint(centre, [0, -1], chordDepthMm), normal }));
}

function readMustFile(file: Container, paramName: string, name: string, options: ChannelFileOptions): StoredRecording {
  const cells = file.listEntries(name);
  checkExtent({ frames: cells.length });
  const arrays = (cells.length > 0 ? cells : [name]).map((path) => requireArray(file, path));
  const shapes = arrays.map(({ shape }) => parseFrameShape(shape, shape.length > 3 ? 3 : 2));
  const [channels = 0] = shapes[0]?.inner.slice(-2) ?? [];
  // SIMUS ends each record at its last echo, so the cells differ in length.
  const sampleCounts = shapes.map(({ inner }) => inner.at(-1) as number);
  const samples = sampleCounts.reduce((max, count) => Math.max(max, count));
  const [{ shape, complex }] = arrays as [StoredArray];
  if (
    arrays.some((array) => array.complex !== complex || array.shape.slice(0, -1).join() !== shape.slice(0, -1).join())
  )
    throw new Error(`the cells of ${name} differ in more than their number of samples`);

  const params = file.listEntries(paramName);
  const [param = paramName] = params;
  const readParam = (field: string) => readOptionalNumber(file, resolveField(file, param, field));
  const delays = readDelays(file, params, channels);
  const transmitCount = delays.length;
  // A page is one transmit of one frame. Cells are transmits if there are several, and otherwise frames.
  const pagesPerCell = countElements(shape.slice(0, -2));
  const storedCount =
    arrays.length > 1 && transmitCount > 1
      ? arrays.length
      : shape.length > 3 || transmitCount > 1
        ? (shape.at(-3) ?? 1)
        : 1;
  if (storedCount !== transmitCount || (arrays.length > 1 && shape.length > 3))
    throw new Error(`the delays describe ${transmitCount} transmits, but ${name} holds ${storedCount}`);
  const frames = (arrays.length * pagesPerCell) / transmitCount;
  checkExtent({ frames, transmits: transmitCount, channels, samples });
  if (readParam('passive') || readOptionalNumbers(file, resolveField(file, param, 'RXdelay')).some(Boolean))
    throw new Error(`${paramName} has passive or RXdelay set, which is not supported`);

  const statedStarts = params.flatMap((entry) => readOptionalNumbers(file, resolveField(file, entry, 't0')));
  const [startSeconds = 0] = statedStarts;
  if (statedStarts.some((seconds) => seconds !== startSeconds) && (complex || statedStarts.length !== transmitCount))
    throw new Error(`${paramName}.t0 must be one value, or for RF one for each of the ${transmitCount} transmits`);
  const weights = params.flatMap((entry) =>
    readElementRows(file, resolveField(file, entry, 'TXapodization'), channels),
  );
  const centerHz = readParam('fc') || readParam('f0');
  const carrierHz = options.centerMHz ? 1e6 * options.centerMHz : centerHz;
  if (complex && !carrierHz) throw new Error(`the file has no numeric ${param}/fc, which IQ data requires`);

  const parts = complex ? 2 : 1;
  return {
    frames,
    readFrame(frame) {
      const readPages = (cell: number, index: number) =>
        interleaveComplex((arrays[cell] as StoredArray).read(shape.length > 2 ? index : undefined));
      if (shape.length > 3) return readPages(0, frame);
      const values = new Float32Array(transmitCount * channels * samples * parts);
      for (let transmit = 0; transmit < transmitCount; transmit++) {
        const page = frame * transmitCount + transmit;
        const [cell, index] =
          arrays.length > 1 && transmitCount > 1
            ? [transmit, frame]
            : [Math.floor(page / pagesPerCell), page % pagesPerCell];
        const [stored, traceLength] = [readPages(cell, index), (sampleCounts[cell] as number) * parts];
        for (let channel = 0; channel < channels; channel++)
          values.set(
            stored.subarray(channel * traceLength, (channel + 1) * traceLength),
            (transmit * channels + channel) * samples * parts,
          );
      }
      return values;
    },
    acquisition: {
      elements: createElements(file, param, channels),
      channels,
      samples,
      samplingMHz: readNumber(file, resolveField(file, param, 'fs')) / 1e6,
      centerMHz: centerHz ? centerHz / 1e6 : undefined,
      soundSpeedMS: readParam('c'),
      bandwidthPercent: readParam('bandwidth') || undefined,
      carrier: complex ? createCarrier(carrierHz as number, startSeconds) : undefined,
      ...deriveRates(readParam('PRF') ?? 1 / (readParam('PRP') ?? 0), transmitCount),
    },
    transmits: delays.map((seconds, index) => ({
      delaysUs: seconds.map((delay) => 1e6 * delay),
      weights: weights[weights.length === transmitCount ? index : 0],
      startUs: 1e6 * (statedStarts[index] ?? startSeconds),
    })),
    timeZero: FIRST_FIRING,
    firstSampleUs: 1e6 * startSeconds,
    assumed: { firstSampleUs: statedStarts.length === 0 },
  };
}
