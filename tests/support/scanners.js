// A model of a research scanner, and its recordings in other tools' layouts. It is written from those tools'
// conventions, and uses none of the readers' or the simulator's code. Lengths are in mm, and times in µs.
import {
  createCellArray,
  createStoredArray,
  createStructArray,
  encodeHdf5,
  encodeMat5,
  encodeMat73,
} from './writers.js';

const range = (count) => [...Array(count).keys()];
const measureDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const createRow = (values) => createStoredArray([values.length, 1], values);
const createMatrix = (rows) => createStoredArray([rows.length, rows[0].length], rows.flat());
const transpose = (rows) => rows[0].map((_, column) => rows.map((row) => row[column]));

/** Returns the position and the normal's angle at `index` elements from the centre of the array. */
function locateOnFace({ pitchMm, radiusMm }, index) {
  if (!radiusMm) return { position: [index * pitchMm, 0], angle: 0 };
  const angle = 2 * index * Math.asin(pitchMm / 2 / radiusMm);
  return { position: [radiusMm * Math.sin(angle), radiusMm * (Math.cos(angle) - 1)], angle };
}

/** Lists each transmit's `angle` and, unless it is a plane wave, its `source`, with its aperture's centre and size. */
function listWaves(scanner) {
  const { kind, elementCount, count, spanRad = 0, steerRad = 0, fociMm, apexMm = 0, apertureSize, pitchMm } = scanner;
  const getFraction = (index) => (count > 1 ? index / (count - 1) - 0.5 : 0);
  const move = ([x, z], angle, distance) => [x + distance * Math.sin(angle), z + distance * Math.cos(angle)];
  if (kind === 'plane') return range(count).map((index) => ({ angle: steerRad + spanRad * getFraction(index) }));
  if (kind === 'diverging')
    return range(count).map((index) => ({ source: [2 * getFraction(index), -elementCount * pitchMm], sign: 1 }));
  return fociMm.flatMap((focusMm) =>
    range(count).map((index) => {
      if (kind === 'sector') {
        const angle = spanRad * getFraction(index);
        return { source: move([apexMm * Math.tan(angle), 0], angle, focusMm), sign: -1 };
      }
      const centre = getFraction(index) * (elementCount - 1);
      const { position, angle } = locateOnFace(scanner, centre);
      return { source: move(position, angle + steerRad, focusMm), sign: -1, centre, size: apertureSize };
    }),
  );
}

/** Adds the element positions, and each transmit's delays: rounded to `clockUs`, and NaN outside its aperture. */
export function planScanner(scanner) {
  const { elementCount, mmPerUs = 1.54, clockUs = 1e-9 } = scanner;
  const faces = range(elementCount).map((index) => locateOnFace(scanner, index - (elementCount - 1) / 2));
  const waves = listWaves(scanner).map((wave) => {
    const { angle, source, sign, centre = 0, size = Infinity } = wave;
    const computeTime = ([x, z]) =>
      (source ? sign * measureDistance([x, z], source) : x * Math.sin(angle) + z * Math.cos(angle)) / mmPerUs;
    const times = faces.map(({ position }, index) => {
      const offset = index - (elementCount - 1) / 2 - centre;
      return offset > -size / 2 + 1e-9 && offset <= size / 2 + 1e-9 ? computeTime(position) : Number.NaN;
    });
    const first = Math.min(...times.filter(Number.isFinite));
    const delaysUs = times.map((time) => clockUs * Math.round((time - first) / clockUs));
    return { ...wave, delaysUs, originUs: computeTime([0, 0]) - first };
  });
  return { ...scanner, mmPerUs, faces, waves };
}

/**
 * Returns `[transmit][element][sample]` of the echoes of `point`, summed over all pairs of elements. `getStartUs` gives
 * the time of a transmit's first sample since its first firing, less any delay of the pulse's peak.
 */
function recordEchoes(
  { faces, waves, point, mmPerUs, centerMHz },
  getStartUs,
  getSampleUs = (sample) => sample / (4 * centerMHz),
) {
  const flightsUs = faces.map(({ position }) => measureDistance(position, point) / mmPerUs);
  const endUs =
    Math.max(...waves.map((wave) => Math.max(...wave.delaysUs.filter(Number.isFinite)) - getStartUs(wave))) +
    2 * Math.max(...flightsUs) +
    1;
  const times = range(2 * Math.ceil(2 * endUs * centerMHz))
    .map(getSampleUs)
    .filter((_, sample) => getSampleUs(sample & ~1) < endUs);
  const stepUs = 1 / (32 * centerMHz);
  const pulse = range(129).map((step) => Math.cos((Math.PI * (step - 64)) / 16) * Math.exp(-(((step - 64) / 32) ** 2)));
  return waves.map((wave) => {
    const field = new Float64Array(Math.ceil((endUs + Math.abs(getStartUs(wave))) / stepUs) + pulse.length);
    for (const [element, delayUs] of wave.delaysUs.entries()) {
      const first = Math.round((delayUs + flightsUs[element]) / stepUs) - 64;
      if (Number.isFinite(delayUs)) for (let step = 0; step < pulse.length; step++) field[first + step] += pulse[step];
    }
    return flightsUs.map((flightUs) =>
      times.map((timeUs) => field[Math.max(Math.round((timeUs + getStartUs(wave) - flightUs) / stepUs), 0)] ?? 0),
    );
  });
}

const createCube = (echoes) =>
  createStoredArray([echoes.length, echoes[0].length, echoes[0][0].length], echoes.flat(2));
const listCoordinates = ({ faces }, unitMm) => faces.map(({ position: [x, z] }) => [x / unitMm, 0, z / unitMm]);
const getWeights = ({ delaysUs }) => delaysUs.map((delayUs) => Number(Number.isFinite(delayUs)));
const START_US = 2;
const PEAK_US = 0.6;
const LENS_US = 0.5;

/** A wave's time zero is when it passes (0, 0, 0), less its `delay`. There are no beam origins, as in older files. */
export function createUffTree(scanner) {
  const { faces, waves, centerMHz, mmPerUs } = scanner;
  const describeWave = ({ source, angle, originUs, delaysUs }) => ({
    apodization: { apodization_vector: createRow(getWeights({ delaysUs })) },
    wavefront: source ? 1 : 0,
    source: source
      ? { distance: Math.hypot(...source) / 1000, azimuth: Math.atan2(...source) }
      : { distance: Infinity, azimuth: angle },
    delay: -originUs / 1e6,
  });
  const geometry = listCoordinates(scanner, 1000).map((position, index) => [...position, faces[index].angle, 0, 0, 0]);
  return {
    '@class': 'uff.channel_data',
    data: createCube(recordEchoes(scanner, () => START_US)),
    sampling_frequency: 4e6 * centerMHz,
    initial_time: START_US / 1e6,
    sound_speed: 1000 * mmPerUs,
    PRF: 6000,
    pulse: { center_frequency: 1e6 * centerMHz },
    probe: { geometry: createMatrix(transpose(geometry)) },
    sequence: Object.fromEntries(
      waves.map((wave, index) => [`sequence_${`${index + 1}`.padStart(4, '0')}`, describeWave(wave)]),
    ),
  };
}

/** `receivers` lists each transmit's receiving elements. */
export function createZeaTrack(scanner, { lensUs = 0, receivers } = {}) {
  const { waves, centerMHz, mmPerUs } = scanner;
  const recorded = recordEchoes(scanner, () => START_US - PEAK_US - lensUs);
  const echoes = recorded.map((traces, index) =>
    transpose(receivers?.[index].map((element) => traces[element]) ?? traces),
  );
  const waveform = range(400).map(
    (sample) =>
      Math.sin(2 * Math.PI * centerMHz * (sample / 250 - PEAK_US)) *
      Math.exp(-((centerMHz * (sample / 250 - PEAK_US)) ** 2)),
  );
  const { shape, real } = createCube(echoes);
  return {
    data: { raw_data: createStoredArray([1, ...shape, 1], real) },
    scan: {
      sampling_frequency: 4e6 * centerMHz,
      center_frequency: 1e6 * centerMHz,
      sound_speed: 1000 * mmPerUs,
      initial_times: createRow(waves.map(() => START_US / 1e6)),
      t0_delays: createMatrix(waves.map(({ delaysUs }) => delaysUs.map((delayUs) => delayUs / 1e6 || 0))),
      tx_apodizations: createMatrix(waves.map(getWeights)),
      waveforms_two_way: createMatrix(waves.map(() => waveform)),
      time_to_next_transmit: createMatrix([waves.map(() => 1 / 6000)]),
      ...(receivers && { rx_aperture_indices: createMatrix(receivers) }),
    },
  };
}

export const createZeaProbe = (scanner) => ({ probe_geometry: createMatrix(listCoordinates(scanner, 1000)) });

/** A file that was converted from a Verasonics workspace before zea had tracks. */
export function createLegacyZeaTree(scanner) {
  const { data, scan } = createZeaTrack(scanner, { lensUs: LENS_US });
  const { waves, centerMHz, mmPerUs } = scanner;
  const { shape, real } = scan.waveforms_two_way;
  return {
    data,
    scan: {
      ...scan,
      ...createZeaProbe(scanner),
      focus_distances: createRow(
        waves.map(({ source, sign }) => (source ? (-sign * Math.hypot(...source) * centerMHz) / mmPerUs : 0)),
      ),
      lens_correction: (LENS_US * centerMHz) / 2,
      waveforms_two_way: { waveform_000: createRow([0, 1, 0]), waveform_001: createRow(real.slice(0, shape[1])) },
      tx_waveform_indices: createRow(waves.map(() => 1)),
    },
  };
}

/** With `asCells`, records differ in length, and the delays are a variable of their own. */
export function createMustTree(scanner, asCells) {
  const { waves, centerMHz, mmPerUs, pitchMm, radiusMm } = scanner;
  const echoes = recordEchoes(scanner, () => START_US);
  const delays = waves.map(({ delaysUs }) => delaysUs.map((delayUs) => delayUs / 1e6));
  const param = {
    fs: 4e6 * centerMHz,
    fc: 1e6 * centerMHz,
    c: 1000 * mmPerUs,
    pitch: pitchMm / 1000,
    radius: radiusMm / 1000 || Infinity,
    t0: START_US / 1e6,
    PRF: 6000,
  };
  if (!asCells) return { RF: createCube(echoes), param: { ...param, TXdelay: createMatrix(transpose(delays)) } };
  const cells = echoes.map((traces, index) =>
    createMatrix(traces.map((trace) => trace.slice(0, trace.length - (index % 3)))),
  );
  return { RF: createCellArray(cells), txdel: createCellArray(delays.map(createRow)), param };
}

/**
 * The probe's frequency is not the demodulation frequency, its connector reverses the channels, and the events run
 * through `TX` backwards. The ring's oldest frame is its second; the first has twice the amplitude.
 */
export function createVerasonicsTree(scanner, { units = 'mm', sampleMode = 'NS200BW' } = {}) {
  const { waves, centerMHz, mmPerUs, elementCount } = scanner;
  const [frequency, quadDecim] = [1.1 * centerMHz, { NS200BW: 1, BS100BW: 2, BS50BW: 4 }[sampleMode]];
  const unitMm = units === 'mm' ? 1 : mmPerUs / frequency;
  const getSampleUs = (sample) => ((sample >> 1) * 2 * quadDecim + (sample & 1)) / (4 * centerMHz);
  const echoes = recordEchoes(scanner, () => START_US - PEAK_US - LENS_US, getSampleUs);
  const rowCount = echoes[0][0].length;
  const frame = range(elementCount).flatMap((channel) =>
    echoes.flatMap((traces) => traces[elementCount - 1 - channel]),
  );
  const acquisitions = [1, 2].flatMap((framenum) => waves.map((_, index) => ({ framenum, index })));
  return {
    RcvData: createCellArray([
      createStoredArray([2, elementCount, rowCount * waves.length], [...frame.map((value) => 2 * value), ...frame]),
    ]),
    Trans: {
      units,
      frequency,
      ElementPos: createMatrix(transpose(listCoordinates(scanner, unitMm))),
      lensCorrection: (LENS_US * mmPerUs) / 2 / unitMm,
      ConnectorES: createRow(range(elementCount).map((element) => elementCount - element)),
    },
    TW: { peak: PEAK_US * frequency, Parameters: createRow([centerMHz, 0.67, 2, 1]) },
    TX: createStructArray(
      waves.toReversed().map((wave) => ({
        waveform: 1,
        Delay: createRow(wave.delaysUs.map((delayUs) => delayUs * frequency || 0)),
        Apod: createRow(getWeights(wave)),
      })),
    ),
    Receive: createStructArray(
      acquisitions.map(({ framenum, index }) => ({
        framenum,
        startDepth: (START_US * frequency) / 2,
        startSample: index * rowCount + 1,
        endSample: (index + 1) * rowCount,
        sampleMode,
        decimSampleRate: 4 * centerMHz,
        demodFrequency: centerMHz,
        quadDecim,
      })),
    ),
    Event: createStructArray(
      acquisitions.map(({ index }, position) => ({
        tx: waves.length - index,
        rcv: position + 1,
        seqControl: createRow([1, 2]),
      })),
    ),
    SeqControl: createStructArray([
      { command: 'triggerOut', argument: 0 },
      { command: 'timeToNextAcq', argument: 1e6 / 6000 },
    ]),
    Resource: { Parameters: { speedOfSound: 1000 * mmPerUs }, RcvBuffer: { lastFrame: 1 } },
  };
}

/** The fields and time zero of each of the challenge's sources. */
export function createCubdlTree(scanner, source) {
  const { waves, centerMHz, mmPerUs } = scanner;
  const angles = waves.map(({ angle }) => angle);
  const common = {
    modulation_frequency: 1e6 * centerMHz,
    sampling_frequency: 4e6 * centerMHz,
    sound_speed: 1000 * mmPerUs,
  };
  const positions = transpose(listCoordinates(scanner, 1000));
  const element_positions = createMatrix([positions[0].map((x) => x - positions[0][0]), ...positions.slice(1)]);
  const recordFromCentre = () => createCube(recordEchoes(scanner, ({ originUs }) => originUs + START_US));
  const starts = createMatrix([waves.map(() => START_US / 1e6)]);
  const directions = angles.map((angle) => [angle, 0]);
  const createFields = {
    TSH: () => ({
      angles: createRow(angles),
      channel_data: createMatrix(transpose(recordEchoes(scanner, () => 0)).map((traces) => traces.flat())),
    }),
    MYO: () => ({ angles: createRow(angles), channel_data: createCube(recordEchoes(scanner, () => 0)) }),
    UFL: () => ({
      angles: createRow(angles.map((angle) => (180 * angle) / Math.PI)),
      channel_data: recordFromCentre(),
      channel_data_t0: START_US / 1e6,
      channel_data_sampling_frequency: 4e6 * centerMHz,
      sampling_frequency: 1e6,
    }),
    EUT: () => ({
      element_positions,
      start_time: starts,
      transmit_direction: createMatrix(directions),
      channel_data: createCube(recordEchoes(scanner, () => -10 / centerMHz)),
    }),
    INS: () => ({
      element_positions,
      start_time: starts,
      transmit_direction: createMatrix(angles.map(() => [0, 0])),
      channel_data: createCube(recordEchoes(scanner, () => START_US)),
    }),
    OSL: () => ({
      element_positions,
      start_time: starts,
      transmit_direction: createMatrix(transpose(directions)),
      channel_data: recordFromCentre(),
    }),
    JHU: () => ({
      element_positions: createRow(positions[0]),
      time_zero: starts,
      angles: createRow(angles),
      channel_data: recordFromCentre(),
    }),
  };
  return { ...common, ...createFields[source]() };
}

function createPicmusTree(scanner) {
  const { waves, centerMHz, mmPerUs } = scanner;
  const { shape, real } = createCube(recordEchoes(scanner, ({ originUs }) => originUs + START_US));
  const dataset = {
    data: createStoredArray(
      shape,
      real,
      real.map(() => 0),
    ),
    angles: createRow(waves.map(({ angle }) => angle)),
    probe_geometry: createMatrix(transpose(listCoordinates(scanner, 1000))),
    sampling_frequency: 4e6 * centerMHz,
    sound_speed: 1000 * mmPerUs,
    initial_time: START_US / 1e6,
    PRF: 6000,
  };
  return { US: { US_DATASET0000: dataset } };
}

export const LAYOUTS = {
  UFF: (scanner) => encodeHdf5({ channel_data: createUffTree(scanner) }),
  zea: (scanner) => encodeHdf5({ probe: createZeaProbe(scanner), tracks: { track_0: createZeaTrack(scanner) } }),
  'older zea': (scanner) => encodeHdf5(createLegacyZeaTree(scanner)),
  'MUST with rows of delays': (scanner) => encodeMat5(createMustTree(scanner, false)),
  'MUST with cells': (scanner) => encodeMat73(createMustTree(scanner, true)),
  'Verasonics in mm': (scanner) => encodeMat5(createVerasonicsTree(scanner)),
  'Verasonics v7.3, BS100BW in wavelengths': (scanner) =>
    encodeMat73(createVerasonicsTree(scanner, { units: 'wavelengths', sampleMode: 'BS100BW' })),
  'Verasonics BS50BW': (scanner) => encodeMat5(createVerasonicsTree(scanner, { sampleMode: 'BS50BW' })),
  PICMUS: (scanner) => encodeHdf5(createPicmusTree(scanner)),
};
