import {
  checkExtent,
  computeDirection,
  computeElementPathMm,
  getSpeedMmPerUs,
  movePoint,
  type Point,
  type ProbeElement,
  type Wave,
} from '../../data/acquisition.ts';
import { computeSum, createArray } from '../../util/math.ts';
import {
  type Container,
  readNumber,
  readNumbers,
  readOptionalNumber,
  readOptionalNumbers,
  requireArray,
} from '../arrays.ts';
import { createCarrier, createProbeElements, deriveRates, planReceiveApertures } from './layout.ts';
import {
  type ChannelFileOptions,
  DEFAULT_SOUND_SPEED_M_S,
  FIRST_FIRING,
  type RecordingEntry,
  type StoredRecording,
} from './recording.ts';
import { readLens, readPeakTimesUs } from './zea-timing.ts';

// Reads the zea toolbox's files. Time zero is when the first element transmits. Waves are fitted to the transmit
// delays, which are correct even in older files whose `focus_distances` is in wavelengths.

export function listZeaRecordings(file: Container): RecordingEntry[] {
  const tracks = file.listChildren('tracks').toSorted(new Intl.Collator('en', { numeric: true }).compare);
  const roots = ['', ...tracks.map((track) => `tracks/${track}/`)];
  return roots
    .filter((root) => file.listChildren(`${root}data`).includes('raw_data'))
    .map((root) => ({
      name: file.getText(`${root}label`) || (root.split('/')[1] ?? 'raw_data'),
      read: (options) => readZeaFile(file, root, tracks.length > 1, options),
    }));
}

/** Reads a field that has `width` values for each transmit, or for all of them. Returns undefined if it is absent. */
type RowReader = (name: string, width?: number) => number[][] | undefined;

function createRowReader(file: Container, scanPath: string, transmitCount: number): RowReader {
  return (name, width = 1) => {
    const values = readOptionalNumbers(file, `${scanPath}/${name}`);
    if (values.length === 0) return undefined;
    if (![1, width, transmitCount * width].includes(values.length))
      throw new Error(
        `${name} has ${values.length} values, but ${transmitCount} transmits require ${transmitCount * width}`,
      );
    return createArray(transmitCount, (row) =>
      createArray(width, (column) => values[(row * width + column) % values.length] as number),
    );
  };
}

/** Returns the frequency that the selected transmits share. */
function readFrequencyHz(readRows: RowReader, name: string, { transmits }: ChannelFileOptions): number | undefined {
  const stored = readRows(name)?.flat() ?? [];
  const frequencies = [...new Set(stored.filter((_, index) => transmits?.includes(index) ?? true))];
  if (frequencies.length > 1)
    throw new Error(
      `the transmits differ in ${name} (${frequencies.map((hz) => hz / 1e6).join(', ')} MHz); choose some with --transmits`,
    );
  return frequencies[0];
}

/** Returns the delays of the waves that a file without `t0_delays` states, or undefined if it states none. */
function computeStatedDelays(
  readRows: RowReader,
  elements: ProbeElement[],
  weights: number[][] | undefined,
  mmPerUs: number,
  centerMHz: number,
) {
  const [distances, angles] = [readRows('focus_distances')?.flat(), readRows('polar_angles')?.flat()];
  const origins = readRows('transmit_origins', 3) ?? readRows('origin', 3);
  // No focus is a metre away, so such a distance is in wavelengths.
  const isInWavelengths = distances?.some((distance) => Number.isFinite(distance) && Math.abs(distance) >= 1);
  return (
    angles &&
    distances?.map((distance, index) => {
      const [direction, [x = 0, , z = 0]] = [computeDirection(angles[index] as number), origins?.[index] ?? []];
      const point = movePoint(
        [1000 * x, 1000 * z],
        direction,
        distance * (isInWavelengths ? mmPerUs / centerMHz : 1000),
      );
      const wave: Wave =
        distance === 0 || !Number.isFinite(distance)
          ? { kind: 'plane', point: [0, 0] as Point, direction }
          : { kind: distance > 0 ? 'focused' : 'diverging', point, direction };
      const timesUs = elements.map(({ centre }) => computeElementPathMm(wave, centre) / mmPerUs);
      const firstUs = Math.min(...timesUs.filter((_, element) => weights?.[index]?.[element] !== 0));
      return timesUs.map((timeUs) => (timeUs - firstUs) / 1e6);
    })
  );
}

function readZeaFile(
  file: Container,
  root: string,
  hasOtherTracks: boolean,
  options: ChannelFileOptions,
): StoredRecording {
  const [data, scanPath] = [requireArray(file, `${root}data/raw_data`), `${root}scan`];
  const [frames = 0, transmitCount = 0, outerSize = 0, innerSize = 0, parts = 0] = data.shape;
  if (data.shape.length !== 5 || (parts !== 1 && parts !== 2))
    throw new Error('raw_data must be [frame, transmit, sample, element, 1 or 2]');
  checkExtent({ frames, transmits: transmitCount });
  const geometry = readNumbers(
    file,
    file.getArray('probe/probe_geometry') ? 'probe/probe_geometry' : `${scanPath}/probe_geometry`,
  );
  const elementCount = geometry.length / 3;
  const hasApertures = file.getArray(`${scanPath}/rx_aperture_indices`) !== undefined;
  // The earliest files have the element axis before the sample axis.
  const isElementFirst = !hasApertures && innerSize !== elementCount && outerSize === elementCount;
  const [samples, storedChannels] = isElementFirst ? [innerSize, outerSize] : [outerSize, innerSize];
  if (!Number.isInteger(elementCount) || (!hasApertures && storedChannels !== elementCount))
    throw new Error(`probe_geometry has ${elementCount} elements, but raw_data has ${storedChannels} channels`);
  checkExtent({ channels: Math.max(elementCount, storedChannels), samples });

  const readRows = createRowReader(file, scanPath, transmitCount);
  const receivers: number[][] =
    readRows('rx_aperture_indices', storedChannels) ??
    Array(transmitCount).fill(createArray(elementCount, (index) => index));
  const { channels, firstReceivers } = planReceiveApertures(elementCount, receivers);
  const demodulationHz = readFrequencyHz(readRows, 'demodulation_frequency', options);
  // Transmits of different frequencies can be compounded if they are demodulated alike.
  const transmitHz = demodulationHz
    ? readOptionalNumber(file, `${scanPath}/center_frequency`)
    : readFrequencyHz(readRows, 'center_frequency', options);
  const imagingHz = demodulationHz || transmitHz;
  const carrierHz = demodulationHz ?? (options.centerMHz ? 1e6 * options.centerMHz : transmitHz);
  if (parts === 2 && carrierHz === undefined)
    throw new Error(`the file has no numeric ${scanPath}/demodulation_frequency`);
  const soundSpeedMS = readOptionalNumber(file, `${scanPath}/sound_speed`);
  const mmPerUs = getSpeedMmPerUs({ soundSpeedMS: soundSpeedMS ?? DEFAULT_SOUND_SPEED_M_S });

  const lens = readLens(file, scanPath, mmPerUs);
  const storedElements = createProbeElements(elementCount, (element, axis) => geometry[3 * element + axis]);
  const weights = readRows('tx_apodizations', elementCount);
  const delays =
    readRows('t0_delays', elementCount) ??
    computeStatedDelays(readRows, storedElements, weights, mmPerUs, (transmitHz ?? Number.NaN) / 1e6);
  if (!delays) throw new Error(`the file has no numeric ${scanPath}/t0_delays`);
  const startsUs = readRows('initial_times')?.map(([seconds = 0]) => 1e6 * seconds);
  const peaksUs =
    readRows('t_peak')?.map(([seconds = 0]) => 1e6 * seconds) ?? readPeakTimesUs(file, scanPath, transmitCount);
  // With several tracks, the next transmit may belong to another.
  const intervals = hasOtherTracks
    ? []
    : readOptionalNumbers(file, `${scanPath}/time_to_next_transmit`).slice(0, transmitCount);
  const [sampleStride, channelStride] = isElementFirst ? [parts, samples * parts] : [storedChannels * parts, parts];

  return {
    frames,
    readFrame(frame) {
      const [stored, values] = [data.read(frame).real, new Float32Array(transmitCount * channels * samples * parts)];
      for (const [transmit, elementIndices] of receivers.entries()) {
        for (const [channel, element] of elementIndices.entries()) {
          let source = transmit * samples * storedChannels * parts + channel * channelStride;
          let target = (transmit * channels + element - (firstReceivers[transmit] as number)) * samples * parts;
          for (let sample = 0; sample < samples; sample++, source += sampleStride)
            for (let part = 0; part < parts; part++) values[target++] = stored[source + part] as number;
        }
      }
      return values;
    },
    acquisition: {
      elements: storedElements.map(({ centre, normal }) => ({
        centre: movePoint(centre, normal, lens.shiftMm),
        normal,
      })),
      channels,
      samples,
      samplingMHz: readNumber(file, `${scanPath}/sampling_frequency`) / 1e6,
      centerMHz: imagingHz ? imagingHz / 1e6 : undefined,
      soundSpeedMS,
      // zea demodulates with zero phase at each trace's first sample.
      carrier: parts === 2 ? createCarrier(carrierHz as number, 0) : undefined,
      ...deriveRates(
        1 / (intervals[0] ?? 0),
        transmitCount,
        intervals.length === transmitCount ? 1 / computeSum(intervals) : undefined,
      ),
    },
    transmits: delays.map((seconds, index) => ({
      delaysUs: seconds.map((delay) => 1e6 * delay),
      weights: weights?.[index],
      startUs: (startsUs?.[index] ?? 0) - (peaksUs?.[index] ?? 0) - lens.delayUs - (2 * lens.shiftMm) / mmPerUs,
      firstReceiver: firstReceivers[index],
    })),
    timeZero: FIRST_FIRING,
    firstSampleUs: startsUs?.[0] ?? 0,
    peakDelayUs: peaksUs?.[0] ?? 0,
    lensDelayUs: lens.delayUs || undefined,
    transmitMHz: transmitHz ? transmitHz / 1e6 : undefined,
    assumed: { firstSampleUs: !startsUs, peakDelayUs: !peaksUs },
    warnings:
      startsUs || options.firstSampleUs !== undefined
        ? []
        : ['the file has no initial_times, so the first sample is assumed to be at time zero'],
  };
}
