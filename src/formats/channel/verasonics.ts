import { checkExtent, getSpeedMmPerUs } from '../../data/acquisition.ts';
import { createArray, listDivisors } from '../../util/math.ts';
import {
  type Container,
  readNumber,
  readNumbers,
  readOptionalNumber,
  readOptionalNumbers,
  requireArray,
  type StoredArray,
} from '../arrays.ts';
import { createProbeElements, deriveRates, planReceiveApertures } from './layout.ts';
import { DEFAULT_SOUND_SPEED_M_S, FIRST_FIRING, type RecordingEntry, type StoredRecording } from './recording.ts';
import { type ReceiveEvent, readSequence, selectEntry } from './verasonics-sequence.ts';

// Reads a Verasonics Vantage workspace that was saved after an acquisition. Delays and depths are in wavelengths of
// `Trans.frequency`. Time zero is when an element without delay starts to transmit.

/**
 * The band-pass modes keep a pair of samples, a quarter period apart, in every 1 or 2 periods. With zeros for the
 * samples in between, that is RF at four samples a period, whose aliases the demodulation filter removes.
 */
const PAIR_MODES: Record<string, { pairStride: number; bandwidthPercent: number }> = {
  BS100BW: { pairStride: 4, bandwidthPercent: 100 },
  BS50BW: { pairStride: 8, bandwidthPercent: 50 },
};
const RF_MODES = ['NS200BW', 'BS67BW', 'custom'];

/** Each buffer is a recording. One that mixes sampling settings, as for B-mode and Doppler, is one for each. */
export function listVerasonicsRecordings(file: Container): RecordingEntry[] {
  const names = file.listChildren('');
  if (!names.includes('RcvData') && !(names.includes('Trans') && names.includes('Receive'))) return [];
  const buffers = file.listEntries('RcvData');
  if (buffers.length === 0) throw new Error('the workspace has no RcvData; save it after the acquisition');
  const { bufferNumbers, listReceiveEvents, readRatesHz } = readSequence(file);
  const entries = bufferNumbers
    .filter((number) => number <= buffers.length)
    .flatMap((number) => {
      const groups = Map.groupBy(listReceiveEvents(number), ({ receive }) =>
        [
          file.getText(`${receive}/sampleMode`),
          ...['decimSampleRate', 'demodFrequency'].map((field) => readOptionalNumber(file, `${receive}/${field}`)),
        ].join(),
      );
      return [...groups.values()].map((events, index) => ({
        name: `buffer_${number}${groups.size > 1 ? `_part_${index + 1}` : ''}`,
        read: () => readBuffer(file, number, events, readRatesHz),
      }));
    });
  if (entries.length === 0) throw new Error('no Event both transmits and receives into RcvData');
  return entries;
}

function readProbe(file: Container, mmPerUs: number) {
  const [frequencyMHz, units] = [readNumber(file, 'Trans/frequency'), file.getText('Trans/units')];
  if (units !== 'mm' && units !== 'wavelengths') throw new Error(`Trans.units must be mm or wavelengths, not ${units}`);
  const unitMm = units === 'mm' ? 1 : mmPerUs / frequencyMHz;
  const [positions, [columnCount = 0, count = 0]] = [
    readNumbers(file, 'Trans/ElementPos'),
    requireArray(file, 'Trans/ElementPos').shape,
  ];
  if (columnCount < 3) throw new Error('Trans.ElementPos must have the columns x, y and z');
  checkExtent({ channels: count });
  return {
    frequencyMHz,
    elements: createProbeElements(
      count,
      (element, axis) => ((positions[axis * count + element] as number) * unitMm) / 1000,
    ),
    lensDelayUs: (2 * readNumber(file, 'Trans/lensCorrection', 0) * unitMm) / mmPerUs,
  };
}

/** Returns the column of `RcvData`, from 1, of each element under a `TX` or `Receive` entry; 0 if it is disconnected. */
function readConnections(file: Container, entry: string, elementCount: number): number[] {
  const aperture = readOptionalNumber(file, `${entry}/aperture`);
  const paths = [...(aperture ? ['HVMux/ApertureES', 'HVMux/Aperture'] : []), 'ConnectorES', 'Connector'];
  const path = paths.find((candidate) => file.getArray(`Trans/${candidate}`));
  if (!path) return createArray(elementCount, (element) => element + 1);
  const start = path.startsWith('HVMux') ? ((aperture as number) - 1) * elementCount : 0;
  const columns = readNumbers(file, `Trans/${path}`).slice(start, start + elementCount);
  if (columns.length !== elementCount)
    throw new Error(`Trans/${path} does not list ${elementCount} elements for ${entry}`);
  return columns;
}

/** Returns one value for each element, from a field that has one for each element or for each connected one. */
function readElementValues(file: Container, path: string, connections: number[]): number[] {
  const values = readNumbers(file, path);
  if (values.length === connections.length) return values;
  if (values.length !== connections.filter(Boolean).length)
    throw new Error(`${path} has ${values.length} values, but the probe has ${connections.length} elements`);
  const remaining = values.values();
  return connections.map((column) => (column ? (remaining.next().value as number) : 0));
}

function readSampling(file: Container, receive: string, probeMHz: number) {
  const mode = file.getText(`${receive}/sampleMode`) || 'NS200BW';
  const [pairMode, demodulationMHz] = [PAIR_MODES[mode], readOptionalNumber(file, `${receive}/demodFrequency`)];
  if (!Object.hasOwn(PAIR_MODES, mode) && !RF_MODES.includes(mode))
    throw new Error(
      `Receive.sampleMode must be one of ${[...RF_MODES, ...Object.keys(PAIR_MODES)].join(', ')}, not ${mode}`,
    );
  const centerMHz = demodulationMHz || probeMHz;
  if (pairMode)
    return {
      ...pairMode,
      centerMHz,
      samplingMHz: 4 * (demodulationMHz || readNumber(file, `${receive}/decimSampleRate`) / 4),
    };
  const samplingMHz = readNumber(file, `${receive}/decimSampleRate`) / readNumber(file, `${receive}/quadDecim`, 1);
  return { pairStride: 2, bandwidthPercent: undefined, centerMHz, samplingMHz };
}

/** Returns the stored frames' indices, from the oldest. The buffer is a ring, whose last written frame is recorded. */
function listFrameOrder(file: Container, bufferNumber: number, data: StoredArray): number[] {
  const count = data.shape.length > 2 ? (data.shape[0] as number) : 1;
  checkExtent({ frames: count });
  const settings = file.listEntries('Resource/RcvBuffer')[bufferNumber - 1];
  const lastFrame = settings ? readNumber(file, `${settings}/lastFrame`, count) : count;
  if (!(Number.isInteger(lastFrame) && lastFrame >= 1 && lastFrame < count))
    return createArray(count, (index) => index);
  const hasWrapped = Array.prototype.some.call(data.read(lastFrame).real, Boolean);
  return createArray(hasWrapped ? count : lastFrame, (index) => (hasWrapped ? lastFrame + index : index) % count);
}

function readBuffer(
  file: Container,
  bufferNumber: number,
  events: ReceiveEvent[],
  readRatesHz: ReturnType<typeof readSequence>['readRatesHz'],
): StoredRecording {
  const data = requireArray(file, selectEntry(file.listEntries('RcvData'), 'RcvData', bufferNumber));
  const [columnCount = 0, rowCount = 0] = data.shape.slice(-2);
  if (data.shape.length > 3 || data.complex) throw new Error('RcvData must be real, and sample x channel x frame');
  const soundSpeedMS = readOptionalNumber(file, 'Resource/Parameters/speedOfSound');
  const mmPerUs = getSpeedMmPerUs({ soundSpeedMS: soundSpeedMS ?? DEFAULT_SOUND_SPEED_M_S });
  const { frequencyMHz, elements, lensDelayUs } = readProbe(file, mmPerUs);
  const [first] = events as [ReceiveEvent];
  const { pairStride, ...sampling } = readSampling(file, first.receive, frequencyMHz);

  const acquisitions = events.map(({ receive, transmit }) => {
    const [firstRow, endRow] = [
      readNumber(file, `${receive}/startSample`) - 1,
      readNumber(file, `${receive}/endSample`),
    ];
    if (
      !(
        Number.isInteger(firstRow) &&
        Number.isInteger(endRow) &&
        firstRow >= 0 &&
        firstRow < endRow &&
        endRow <= rowCount
      )
    )
      throw new Error(`${receive} uses rows ${firstRow + 1} to ${endRow}, but RcvData has ${rowCount}`);
    const connections = readConnections(file, receive, elements.length);
    const weights = file.getArray(`${receive}/Apod`) && readElementValues(file, `${receive}/Apod`, connections);
    const columns = connections.map((column, element) => (weights?.[element] === 0 ? 0 : column));
    const invalidColumn = columns.find((column) => !(Number.isInteger(column) && column >= 0 && column <= columnCount));
    if (invalidColumn !== undefined)
      throw new Error(`the probe is connected to channel ${invalidColumn}, but RcvData has ${columnCount}`);
    const firstSampleUs = (2 * readNumber(file, `${receive}/startDepth`)) / frequencyMHz;
    return { firstRow, settings: { transmit, rows: endRow - firstRow, columns, firstSampleUs } };
  });
  // A buffer's frame may repeat one sequence, as for a Doppler ensemble. Each repetition is then a frame.
  const keys = acquisitions.map(({ settings }) => JSON.stringify(settings));
  const period = listDivisors(keys.length).findLast((divisor) =>
    keys.every((key, index) => key === keys[index % divisor]),
  ) as number;
  const sequence = acquisitions.slice(0, period).map(({ settings }) => settings);
  const receivers = sequence.map(({ columns }) => [...columns.keys()].filter((element) => columns[element]));
  const { channels, firstReceivers } = planReceiveApertures(elements.length, receivers);
  const getSampleIndex = (row: number) => (row >> 1) * pairStride + (row & 1);
  const samples = getSampleIndex(sequence.reduce((max, { rows }) => Math.max(max, rows), 0) - 1) + 1;
  const [frameOrder, repetitions] = [listFrameOrder(file, bufferNumber, data), keys.length / period];
  checkExtent({ frames: frameOrder.length * repetitions, transmits: period, channels, samples });

  const waveforms = file.listEntries('TW');
  const pulses = sequence.map(({ transmit }) => waveforms[readNumber(file, `${transmit}/waveform`, 1) - 1]);
  const peakPeriods = pulses.map((pulse) =>
    pulse === undefined ? undefined : readOptionalNumber(file, `${pulse}/peak`),
  );
  const lacksPeak = peakPeriods.includes(undefined);
  const [pulseRepetitionHz, frameRateHz] = readRatesHz(first, events[period]);
  let cached: { index: number; values: ArrayLike<number> } | undefined;
  return {
    frames: frameOrder.length * repetitions,
    readFrame(frame) {
      const index = frameOrder[Math.floor(frame / repetitions)] as number;
      if (cached?.index !== index)
        cached = { index, values: data.read(data.shape.length > 2 ? index : undefined).real };
      const [stored, values] = [cached.values, new Float32Array(period * channels * samples)];
      for (const [transmit, { rows, columns }] of sequence.entries()) {
        const firstRow = acquisitions[(frame % repetitions) * period + transmit]?.firstRow as number;
        for (const element of receivers[transmit] as number[]) {
          const source = ((columns[element] as number) - 1) * rowCount + firstRow;
          const target = (transmit * channels + element - (firstReceivers[transmit] as number)) * samples;
          for (let row = 0; row < rows; row++)
            values[target + getSampleIndex(row)] = ((stored[source + row] as number) * pairStride) / 2;
        }
      }
      return values;
    },
    acquisition: {
      ...sampling,
      elements,
      channels,
      samples,
      soundSpeedMS,
      ...deriveRates(pulseRepetitionHz, period, frameRateHz),
    },
    transmits: sequence.map(({ transmit, firstSampleUs }, index) => {
      const connections = readConnections(file, transmit, elements.length);
      return {
        delaysUs: readElementValues(file, `${transmit}/Delay`, connections).map((periods, element) =>
          connections[element] ? periods / frequencyMHz : Number.NaN,
        ),
        weights: readElementValues(file, `${transmit}/Apod`, connections),
        startUs: firstSampleUs - (peakPeriods[index] ?? 0) / frequencyMHz - lensDelayUs,
        firstReceiver: firstReceivers[index],
      };
    }),
    timeZero: FIRST_FIRING,
    firstSampleUs: sequence[0]?.firstSampleUs as number,
    peakDelayUs: (peakPeriods[0] ?? 0) / frequencyMHz,
    lensDelayUs,
    transmitMHz: (pulses[0] && readOptionalNumbers(file, `${pulses[0]}/Parameters`)[0]) || undefined,
    assumed: { peakDelayUs: lacksPeak },
    warnings: lacksPeak
      ? ['the workspace has no TW.peak, so echoes appear too deep by half the length of the pulse']
      : [],
  };
}
