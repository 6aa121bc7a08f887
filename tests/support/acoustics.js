import { createBeamformer, createSimulator, parseSetup } from '../../src/index.ts';
import { planTransmits } from '../../src/sim/setup/sequence.ts';
import { Random } from '../../src/util/random.ts';
import { computeScanPoint } from '../reference/beamform.js';
import { computeRayleighChannelData } from '../reference/rayleigh.js';

export const flattenScatterers = (scatterers) => Float32Array.from(scatterers.flat());

/** RMS difference over the reference's RMS. */
export function computeRmsError(actual, expected) {
  if (actual.length !== expected.length) throw new Error(`${actual.length} values against ${expected.length}`);
  let [difference, power] = [0, 0];
  for (let index = 0; index < expected.length; index++) {
    difference += (actual[index] - expected[index]) ** 2;
    power += expected[index] ** 2;
  }
  return Math.sqrt(difference / power);
}

export function computeCorrelation(a, b) {
  const subtractMean = (values) => {
    const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
    return Float64Array.from(values, (value) => value - mean);
  };
  const dot = (u, v) => u.reduce((sum, value, index) => sum + value * v[index], 0);
  const [u, v] = [subtractMean(a), subtractMean(b)];
  return dot(u, v) / Math.sqrt(dot(u, u) * dot(v, v));
}

export const computeMagnitudes = (iq) =>
  Float64Array.from({ length: iq.length / 2 }, (_, index) => Math.hypot(iq[2 * index], iq[2 * index + 1]));

export async function runWithSimulator(device, setup, callback, options) {
  using simulator = await createSimulator(device, setup, options);
  return await callback(simulator);
}

export async function runWithBeamformer(device, acquisition, options, callback) {
  using beamformer = await createBeamformer(device, acquisition, options);
  return await callback(beamformer);
}

/** The channel data of a list of [x, y, z, amplitude], with its acquisition. */
export const simulateFrame = (device, setup, scatterers, options) =>
  runWithSimulator(
    device,
    setup,
    async ({ acquisition, channelData }) => ({ acquisition, frame: await channelData(flattenScatterers(scatterers)) }),
    options,
  );

/** Beamformed IQ of one frame, with the scan it lies on. */
export const beamformFrame = (device, { acquisition, frame }, options) =>
  runWithBeamformer(device, acquisition, options, async ({ scan, iq }) => ({ scan, iq: (await iq([frame]))[0] }));

export const computeReferenceFrame = (setup, scatterers) =>
  computeRayleighChannelData(planTransmits(parseSetup(setup)), scatterers);

/** On and off axis, in and out of plane, from 5 to 60 mm deep. */
export const TEST_POINTS = [
  [0.1, 0, 5],
  [3, 1.5, 5],
  [-7, 4, 6],
  [2, -3, 12],
  [0, 0, 30],
  [-11, 0.7, 24],
  [6, 4, 41],
  [0.3, 0, 60],
  [14, -3, 58],
];

/** Each line's brightest value, in decibels below the reference's peak: simulated and exact. */
export async function compareLateralProfiles(device, setup, point) {
  const { acquisition, frame } = await simulateFrame(device, setup, [[...point, 1]]);
  const profiles = [];
  for (const data of [frame, Float32Array.from(computeReferenceFrame(setup, [[...point, 1]]))]) {
    const { scan, iq } = await beamformFrame(device, { acquisition, frame: data }, parseSetup(setup).imaging);
    const peaks = new Float64Array(scan.columns);
    for (const [index, value] of computeMagnitudes(iq).entries())
      peaks[index % scan.columns] = Math.max(peaks[index % scan.columns], value);
    profiles.push(peaks);
  }
  const peak = Math.max(...profiles[1]);
  const [simulated, exact] = profiles.map((profile) => Array.from(profile, (value) => 20 * Math.log10(value / peak)));
  const getMaxErrorAbove = (floorDb) =>
    Math.max(...exact.map((level, line) => (level >= floorDb ? Math.abs(simulated[line] - level) : 0)));
  return { lowestDb: Math.min(...exact), getMaxErrorAbove: getMaxErrorAbove };
}

/** A short linear array with one plane wave. It is fast, and its element count is not a multiple of any tile size. */
export const SMALL_SETUP = {
  probe: { kind: 'linear', elements: 21, pitchMm: 0.3, widthMm: 0.27, heightMm: 4 },
  pulse: { kind: 'gaussian', centerMHz: 5, bandwidthPercent: 60 },
  sequence: { kind: 'plane', anglesDeg: [0] },
  receive: { samplingMHz: 31, depthMm: 25 },
};

/** `base` with some keys of some sections changed. A section with a `kind` other than the probe's is replaced. */
export const overrideSetup = (base, changes) => ({
  ...base,
  ...Object.fromEntries(
    Object.entries(changes).map(([key, change]) => [
      key,
      change.kind && key !== 'probe' ? change : { ...base[key], ...change },
    ]),
  ),
});

/** Returns the intensity centroid within `radiusMm` of [x, z], on the beamformer's scan. */
export function computeCentroid({ scan, iq }, [x, z], radiusMm) {
  const sums = [0, 0, 0];
  for (const [index, magnitude] of computeMagnitudes(iq).entries()) {
    const point = computeScanPoint(scan, index % scan.columns, Math.floor(index / scan.columns));
    if (Math.hypot(point[0] - x, point[1] - z) < radiusMm)
      for (const [axis, value] of [...point, 1].entries()) sums[axis] += value * magnitude ** 2;
  }
  return [sums[0] / sums[2], sums[1] / sums[2]];
}

export function computePositionErrorMm(image, point, radiusMm = 2.5) {
  const [x, z] = computeCentroid(image, point, radiusMm);
  return Math.hypot(x - point[0], z - point[1]);
}

export const createPixelWindow = ([x, z], halfMm, pixelMm) => ({
  grid: 'pixels',
  xMm: [x - halfMm, x + halfMm],
  zMm: [z - halfMm, z + halfMm],
  pixelMm,
});

/** The acquisition of `SMALL_SETUP` with `changes`, 9 mm deep. */
export const createAcquisition = (changes) =>
  planTransmits(parseSetup(overrideSetup(SMALL_SETUP, { receive: { depthMm: 9 }, ...changes }))).acquisition;

export function createNoiseFrames({ transmits, channels, samples, carrier }, count) {
  const random = new Random(count);
  return Array.from({ length: count }, () =>
    Float32Array.from({ length: transmits.length * channels * samples * (carrier ? 2 : 1) }, () => random.normal()),
  );
}

/** The RF echoes of ideal point targets at [x, z, amplitude], for plane waves and a Gaussian pulse. It needs no GPU. */
export function createPointFrame({ elements, transmits, samples, samplingMHz, centerMHz, soundSpeedMS }, points) {
  const frame = new Float32Array(transmits.length * elements.length * samples);
  for (const [transmit, { wave, startUs }] of transmits.entries()) {
    for (const [element, { centre }] of elements.entries()) {
      for (const [x, z, amplitude = 1] of points) {
        const pathMm = x * wave.direction[0] + z * wave.direction[1] + Math.hypot(x - centre[0], z - centre[1]);
        for (let sample = 0; sample < samples; sample++) {
          const periods = centerMHz * (startUs + sample / samplingMHz - pathMm / (soundSpeedMS / 1000));
          if (Math.abs(periods) < 4)
            frame[(transmit * elements.length + element) * samples + sample] +=
              amplitude * Math.exp(-(periods ** 2)) * Math.cos(2 * Math.PI * periods);
        }
      }
    }
  }
  return frame;
}

/** The number of values in one row of IQ that are within 6 dB of its peak. */
export function measureLateralWidthPx(iq) {
  const magnitudes = computeMagnitudes(iq);
  const peak = Math.max(...magnitudes);
  return magnitudes.filter((value) => value >= peak / 2).length;
}

export function drawScatterers(count, seed = 1) {
  const random = new Random(seed);
  return Array.from({ length: count }, () => [
    random.uniform(-6, 6),
    random.uniform(-3, 3),
    random.uniform(3, 22),
    random.normal(),
  ]);
}

/** The RMS error of `scattererCount` scatterers that share 40 positions, so that the reference needs only those. */
export async function measureDenseListError(device, scattererCount) {
  const setup = overrideSetup(SMALL_SETUP, {
    probe: { elements: 4, heightMm: 0.01 },
    pulse: { bandwidthPercent: 30 },
  });
  const positions = drawScatterers(40).map(([x, , z]) => [x, 0, z, 0]);
  const values = new Float32Array(4 * scattererCount);
  const random = new Random(3);
  for (let offset = 0; offset < values.length; offset += 4) {
    const position = positions[random.integer(0, positions.length - 1)];
    values.set(position, offset);
    values[offset + 3] = random.uniform(-1, 1.1);
    position[3] += values[offset + 3];
  }
  return computeRmsError(
    await runWithSimulator(device, setup, ({ channelData }) => channelData(values)),
    computeReferenceFrame(setup, positions),
  );
}
