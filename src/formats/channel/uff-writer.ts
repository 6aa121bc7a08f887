import type { Group } from 'h5wasm';
import {
  type Acquisition,
  type ChannelData,
  checkFrame,
  checkWritable,
  computeAngle,
  computeDeparturePathMm,
  computeDistance,
  copyAcquisition,
  getSpeedMmPerUs,
  MAX_CHANNEL_FRAMES,
  measurePitch,
  movePoint,
  type Point,
} from '../../data/acquisition.ts';
import { checkArgument, createIntegerRule, createObjectRule, createTypeRule } from '../../runtime/arguments.ts';
import { createHdf5 } from '../hdf5.ts';
import {
  computeTimeZeroOffsetMm,
  ORIGIN,
  PHASED_ARRAY,
  PLANE,
  RECEIVE_APERTURES,
  SPHERICAL,
} from './uff-conventions.ts';

function addMatlabAttributes(
  node: Pick<Group, 'create_attribute'>,
  name: string,
  className: string,
  numbers: Record<string, number[]>,
): void {
  // MATLAB reads fixed-length strings as character arrays.
  for (const [key, text] of Object.entries({ class: className, name }))
    node.create_attribute(key, text, null, `S${text.length}`);
  for (const [key, values] of Object.entries(numbers)) node.create_attribute(key, Float64Array.from(values));
}

function addNumbers(parent: Group, name: string, values: number[], shape = [1, 1], className = 'single'): void {
  addMatlabAttributes(parent.create_dataset({ name, data: Float64Array.from(values), shape }), name, className, {
    complex: [0],
    imaginary: [0],
  });
}

function addObject(
  parent: Group,
  name: string,
  className: string,
  fields: Record<string, number | undefined> = {},
  count = 1,
): Group {
  const group = parent.create_group(name);
  addMatlabAttributes(group, name, className, { array: [Number(count > 1)], size: [1, count] });
  for (const [key, value] of Object.entries(fields)) if (value !== undefined) addNumbers(group, key, [value]);
  return group;
}

const addPoint = (parent: Group, name: string, point: Point, distance = computeDistance(point, ORIGIN) / 1000) =>
  addObject(parent, name, 'uff.point', { distance, azimuth: computeAngle(point), elevation: 0 });

function addProbe(parent: Group, { elements, elementSizeMm }: Acquisition): void {
  const { width = measurePitch(elements) ?? 0, height = 0 } = elementSizeMm ?? {};
  const rows = elements.map(({ centre, normal }) => [
    centre[0] / 1000,
    0,
    centre[1] / 1000,
    computeAngle(normal),
    0,
    width / 1000,
    height / 1000,
  ]);
  const probe = addObject(parent, 'probe', 'uff.probe');
  addNumbers(
    probe,
    'geometry',
    [0, 1, 2, 3, 4, 5, 6].flatMap((field) => rows.map((row) => row[field] as number)),
    [7, elements.length],
  );
  addPoint(probe, 'origin', ORIGIN);
}

function addSequence(parent: Group, acquisition: Acquisition, initialUs: number): void {
  const { transmits, soundSpeedMS } = acquisition;
  const list = transmits.length > 1 ? addObject(parent, 'sequence', 'uff.wave', {}, transmits.length) : undefined;
  for (const [index, { wave, startUs }] of transmits.entries()) {
    const delay = (startUs + computeTimeZeroOffsetMm(wave) / getSpeedMmPerUs(acquisition) - initialUs) / 1e6;
    const name = list ? `sequence_${String(index + 1).padStart(4, '0')}` : 'sequence';
    const group = addObject(list ?? parent, name, 'uff.wave', { delay, sound_speed: soundSpeedMS });
    addNumbers(group, 'wavefront', [wave.kind === 'plane' ? PLANE : SPHERICAL], [1, 1], 'uff.wavefront');
    if (wave.kind === 'plane') addPoint(group, 'source', wave.direction, Infinity);
    else addPoint(group, 'source', wave.point);
    addPoint(
      group,
      'origin',
      wave.kind === 'focused'
        ? movePoint(wave.point, wave.direction, computeDeparturePathMm(acquisition, wave))
        : ORIGIN,
    );
  }
}

function addData(parent: Group, { acquisition, frames, readFrame }: ChannelData): void {
  const { transmits, channels, samples, elements, carrier } = acquisition;
  const shape = [frames, transmits.length, elements.length, samples];
  const dataGroup = carrier ? parent.create_group('data') : parent;
  if (carrier) addMatlabAttributes(dataGroup, 'data', 'single', { complex: [1] });
  const parts = (carrier ? ['real', 'imag'] : ['data']).map((name, part) => {
    // The dataset is chunked, created empty and then resized, so that unwritten channels use no storage.
    const dataset = dataGroup.create_dataset({
      name,
      data: new Float32Array(0),
      shape: [0, ...shape.slice(1)],
      maxshape: shape,
      chunks: [1, 1, 1, samples],
    });
    dataset.resize(shape);
    addMatlabAttributes(dataset, 'data', 'single', carrier ? { imaginary: [part] } : { complex: [0], imaginary: [0] });
    return dataset;
  });
  for (let frame = 0; frame < frames; frame++) {
    const values = readFrame(frame);
    checkFrame(`source.readFrame(${frame})`, values, acquisition);
    for (const [index, { firstReceiver }] of transmits.entries()) {
      const transmitSamples = values.subarray(
        index * channels * samples * parts.length,
        (index + 1) * channels * samples * parts.length,
      );
      for (const [part, dataset] of parts.entries()) {
        const partSamples = carrier
          ? transmitSamples.filter((_, sampleIndex) => sampleIndex % 2 === part)
          : transmitSamples.slice();
        dataset.write_slice(
          [[frame, frame + 1], [index, index + 1], [firstReceiver, firstReceiver + channels], []],
          partSamples,
        );
      }
    }
  }
}

export function encodeUff(source: ChannelData): Promise<Uint8Array> {
  checkArgument('source', source, createObjectRule('channel data', 'acquisition'));
  checkArgument('source.frames', source.frames, createIntegerRule(1, MAX_CHANNEL_FRAMES));
  checkArgument('source.readFrame', source.readFrame, createTypeRule('function'));
  const acquisition = copyAcquisition(source.acquisition);
  const { transmits, channels, carrier } = acquisition;
  checkWritable(source);
  // UFF derives the carrier phase from the time of the first sample.
  const initialUs = carrier?.frequencyMHz ? carrier.startTurns / carrier.frequencyMHz : 0;
  return createHdf5((file) => {
    // USTB indexes the version as a cell array, which MATLAB returns only for a string attribute that is not a scalar.
    file.create_attribute('version', ['v1.2.0'], [1], 'S7');
    const root = addObject(file, 'channel_data', 'uff.channel_data', {
      sampling_frequency: 1e6 * acquisition.samplingMHz,
      initial_time: initialUs / 1e6,
      sound_speed: acquisition.soundSpeedMS,
      modulation_frequency: 1e6 * (carrier?.frequencyMHz ?? 0),
      // UFF has no pause between frames, so its PRF is the mean rate.
      PRF: acquisition.frameRateHz ? acquisition.frameRateHz * transmits.length : acquisition.pulseRepetitionHz,
    });
    const fractional_bandwidth = acquisition.bandwidthPercent && acquisition.bandwidthPercent / 100;
    addObject(root, 'pulse', 'uff.pulse', { center_frequency: 1e6 * acquisition.centerMHz, fractional_bandwidth });
    addProbe(root, acquisition);
    addSequence(root, acquisition, initialUs);
    if (channels < acquisition.elements.length) {
      addNumbers(
        file,
        RECEIVE_APERTURES,
        [channels, ...transmits.map(({ firstReceiver }) => firstReceiver)],
        [1, transmits.length + 1],
      );
    }
    if (acquisition.phased !== undefined) addNumbers(file, PHASED_ARRAY, [Number(acquisition.phased)]);
    addData(root, { ...source, acquisition });
  });
}
