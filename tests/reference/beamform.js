// Float64 references of demodulation, delay-and-sum and display. They share only the resolved settings with the source.
import { clamp, computeCatmullRomWeight } from './arithmetic.js';

export const multiplyComplex = ([a, b], [c, d]) => [a * c - b * d, a * d + b * c];
export const computePhasor = (cycles) => [Math.cos(2 * Math.PI * cycles), Math.sin(2 * Math.PI * cycles)];
const WINDOWS = {
  rect: () => 1,
  hamming: (r) => 0.54 + 0.46 * Math.cos(Math.PI * r),
  hann: (r) => Math.cos((Math.PI * r) / 2) ** 2,
  tukey: (r) => (r < 0.5 ? 1 : Math.cos(Math.PI * (r - 0.5)) ** 2),
};

const mixTrace = (trace, cyclesPerSample) =>
  trace.map((value, n) => multiplyComplex(value, computePhasor(cyclesPerSample * n)));

/** Mixes complex samples down and low-passes them, keeping every `stride`th. */
export function demodulateTrace(trace, rateMHz, centerMHz, cutMHz, stride) {
  const radius = Math.ceil((2 * rateMHz) / cutMHz);
  const computeWeight = (k) =>
    (k === 0 ? 1 : Math.sin((2 * Math.PI * cutMHz * k) / rateMHz) / ((2 * Math.PI * cutMHz * k) / rateMHz)) *
    WINDOWS.hann(k / radius);
  const weights = Array.from({ length: 2 * radius + 1 }, (_, index) => computeWeight(index - radius));
  const total = weights.reduce((a, b) => a + b);
  const mixed = mixTrace(trace, -centerMHz / rateMHz);
  return Array.from({ length: Math.ceil((trace.length - 1) / stride) + 1 }, (_, index) =>
    [0, 1].map(
      (part) =>
        weights.reduce((sum, weight, k) => sum + weight * (mixed[index * stride + k - radius]?.[part] ?? 0), 0) / total,
    ),
  );
}

function interpolateTrace(trace, position, cubic) {
  if (position < 0 || position > trace.length - 1) return [0, 0];
  const computeTapWeight = (d) => (cubic ? computeCatmullRomWeight(d) : Math.max(1 - d, 0));
  const neighbours = [-1, 0, 1, 2].map((offset) => Math.floor(position) + offset);
  return [0, 1].map((part) =>
    neighbours.reduce(
      (sum, n) => sum + computeTapWeight(Math.abs(position - n)) * trace[clamp(n, 0, trace.length - 1)][part],
      0,
    ),
  );
}

function computeTransmitPath({ kind, point, direction }, x, z) {
  const [axial, distance] = [
    (x - point[0]) * direction[0] + (z - point[1]) * direction[1],
    Math.hypot(x - point[0], z - point[1]),
  ];
  if (kind === 'focused') return Math.sign(axial) * Math.min(distance, Math.abs(axial) / 0.97);
  return kind === 'plane' ? axial : distance;
}

export function computeScanPoint({ fan, anchor, direction, start, step }, column, row) {
  const [lateral, axial] = [start[0] + column * step[0], start[1] + row * step[1]];
  if (fan) return [anchor[0] + axial * Math.sin(lateral), anchor[1] + axial * Math.cos(lateral)];
  return [anchor[0] + lateral + axial * direction[0], anchor[1] + axial * direction[1]];
}

/** `settings.band` selects a sub-band for frequency compounding. */
export function createTraceReaders(acquisition, settings, frame) {
  const { samples, samplingMHz, centerMHz, carrier } = acquisition;
  const cutMHz = (centerMHz * settings.bandwidthPercent) / 200;
  const { band = { centerMHz, cutMHz } } = settings;
  const demodulated = !carrier && settings.domain === 'iq';
  const stride = demodulated ? Math.max(1, Math.floor(samplingMHz / (10 * cutMHz))) : 1;
  const { frequencyMHz, startTurns } = carrier ?? { frequencyMHz: demodulated ? centerMHz : 0, startTurns: 0 };
  return Array.from({ length: acquisition.transmits.length * acquisition.channels }, (_, index) => {
    const getValue = (_, n) =>
      carrier
        ? [frame[2 * (index * samples + n)], frame[2 * (index * samples + n) + 1]]
        : [(demodulated ? 2 : 1) * frame[index * samples + n], 0];
    let trace = Array.from({ length: samples }, getValue);
    if (demodulated || settings.band) {
      const bandMHz = band.centerMHz - (carrier?.frequencyMHz ?? 0);
      const baseband = demodulateTrace(trace, samplingMHz, bandMHz, band.cutMHz, stride);
      trace = mixTrace(baseband, ((band.centerMHz - frequencyMHz) * stride) / samplingMHz);
    }
    return (sinceStartUs) =>
      multiplyComplex(
        interpolateTrace(trace, (sinceStartUs * samplingMHz) / stride, settings.interpolation === 'cubic'),
        computePhasor(frequencyMHz * sinceStartUs + startTurns),
      );
  });
}

/** Returns each channel's position in its acceptance cone, and the echo's time since the first sample. */
export function listReceivers({ elements, channels, soundSpeedMS, transmits }, { fNumber }, transmit, [x, z]) {
  const { wave, startUs, firstReceiver } = transmits[transmit];
  return elements.slice(firstReceiver, firstReceiver + channels).map(({ centre, normal }, channel) => {
    const [dx, dz] = [x - centre[0], z - centre[1]];
    const cone =
      (2 * fNumber * Math.abs(dx * normal[1] - dz * normal[0])) / Math.max(dx * normal[0] + dz * normal[1], 1e-6);
    return {
      channel,
      cone,
      timeUs: (computeTransmitPath(wave, x, z) + Math.hypot(dx, dz)) / (soundSpeedMS / 1000) - startUs,
    };
  });
}

function sumAperture(acquisition, settings, readers, transmits, point) {
  const { channels } = acquisition;
  const { fNumber } = settings;
  let [re, im, power, weights] = [0, 0, 0, 0];
  for (const index of transmits) {
    const receivers = listReceivers(acquisition, settings, index, point);
    const maxCone = Math.min(1, Math.max(...receivers.map(({ cone }) => cone)));
    const used = receivers.filter(({ cone }) => cone <= 1);
    const tapers = used.map(({ channel, cone }) =>
      WINDOWS[settings.window](fNumber ? cone / maxCone : Math.abs((2 * channel + 1) / channels - 1)),
    );
    const scale =
      (settings.transmitWeights[index] * used.length) /
      Math.max(
        tapers.reduce((a, b) => a + b, 0),
        1e-3,
      );
    for (const [i, { channel, timeUs }] of used.entries()) {
      const [a, b] = readers[index * channels + channel](timeUs);
      const weight = scale * tapers[i];
      [re, im, power, weights] = [
        re + weight * a,
        im + weight * b,
        power + Math.abs(weight) * (a * a + b * b),
        weights + Math.abs(weight),
      ];
    }
  }
  const coherence = settings.coherenceFactor ? (re * re + im * im) / (power * weights || 1) : 1;
  return [coherence * re, coherence * im];
}

/** `[row][column]` of (re, im). Summed RF must already be finely enough sampled along the scan. */
export function beamformIq(acquisition, settings, frame) {
  const { scan } = settings;
  const readers = createTraceReaders(acquisition, settings, frame);
  const result = new Float64Array(2 * scan.rows * scan.columns);
  for (let column = 0; column < scan.columns; column++) {
    const transmits = settings.grid === 'lines' ? [column] : [...acquisition.transmits.keys()];
    let values = Array.from({ length: scan.rows }, (_, row) =>
      sumAperture(acquisition, settings, readers, transmits, computeScanPoint(scan, column, row)),
    );
    if (settings.domain === 'rf') {
      const { centerMHz, soundSpeedMS } = acquisition;
      const rateMHz = soundSpeedMS / 2000 / scan.step[1];
      const baseband = demodulateTrace(
        values.map(([re]) => [2 * re, 0]),
        rateMHz,
        centerMHz,
        (centerMHz * settings.bandwidthPercent) / 200,
        1,
      );
      values = mixTrace(baseband, centerMHz / rateMHz);
    }
    for (const [row, value] of values.entries()) result.set(value, 2 * (row * scan.columns + column));
  }
  return result;
}

/** Grey levels before rounding. */
export function renderDisplay({ scan, view, gainDbPerCm, dynamicRangeDb, compression }, iq) {
  const getDepth = (row) => (scan.fan ? 0 : scan.start[1]) + row * scan.step[1];
  const envelope = Array.from(
    { length: iq.length / 2 },
    (_, i) =>
      Math.hypot(iq[2 * i], iq[2 * i + 1]) * 10 ** ((gainDbPerCm * getDepth(Math.floor(i / scan.columns))) / 200),
  );
  const peak = envelope.reduce((a, b) => Math.max(a, b));
  const ratio = 10 ** (dynamicRangeDb / 20);
  const grey = envelope.map((value) =>
    compression === 'soft'
      ? Math.log(1 + (ratio * value) / peak) / Math.log(1 + ratio)
      : Math.max(0, 1 + (20 * Math.log10(value / peak)) / dynamicRangeDb),
  );
  return Array.from({ length: view.width * view.height }, (_, index) => {
    const x = view.origin[0] + (index % view.width) * view.pixelMm - scan.anchor[0];
    const z = view.origin[1] + Math.floor(index / view.width) * view.pixelMm - scan.anchor[1];
    const coordinates = scan.fan
      ? [Math.atan2(x, z), Math.hypot(x, z)]
      : [x - (z * scan.direction[0]) / scan.direction[1], z / scan.direction[1]];
    const [u, v] = coordinates.map((value, axis) => (value - scan.start[axis]) / scan.step[axis]);
    if (u < -0.5 || v < -0.5 || u > scan.columns - 0.5 || v > scan.rows - 0.5) return 0;
    let level = 0;
    for (const column of [Math.floor(u), Math.floor(u) + 1]) {
      for (const row of [Math.floor(v), Math.floor(v) + 1]) {
        const gridIndex = clamp(row, 0, scan.rows - 1) * scan.columns + clamp(column, 0, scan.columns - 1);
        level += (1 - Math.abs(u - column)) * (1 - Math.abs(v - row)) * grey[gridIndex];
      }
    }
    return 255 * level;
  });
}
