// Channel data as research scanners and their toolboxes store it.
import { join } from 'node:path';
import * as fc from 'fast-check';
import * as h5 from 'h5wasm';
import { describe, expect, test } from 'vitest';
import { isInView } from '../../src/beamform/scan.ts';
import { resolveImaging } from '../../src/beamform/settings.ts';
import { parseTransmitList } from '../../src/cli/beamform/transmit-list.ts';
import { decodeChannelData } from '../../src/formats/channel/open.ts';
import { encodeUff } from '../../src/formats/channel/uff-writer.ts';
import { openContainer } from '../../src/formats/containers.ts';
import { createHdf5 } from '../../src/formats/hdf5.ts';
import { readChannelData } from '../../src/node/index.ts';
import { computeScanPoint } from '../reference/beamform.js';
import {
  beamformFrame,
  computeMagnitudes,
  computePositionErrorMm,
  computeRmsError,
  createPixelWindow,
} from '../support/acoustics.js';
import { fullDevice } from '../support/gpu.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';
import {
  createCubdlTree,
  createLegacyZeaTree,
  createMustTree,
  createUffTree,
  createVerasonicsTree,
  createZeaProbe,
  createZeaTrack,
  LAYOUTS,
  planScanner,
} from '../support/scanners.js';
import { createCellArray, createStoredArray, createStructArray, encodeHdf5, encodeMat5 } from '../support/writers.js';

const beamformFile = ({ acquisition, readFrame }, options) =>
  beamformFrame(fullDevice, { acquisition, frame: readFrame(0) }, options);

/** Returns the envelope's maximum within `radiusMm` of `point`, and its distance from `point`. */
function findPeak({ scan, iq }, [x, z], radiusMm) {
  let peak = { level: 0 };
  for (const [index, level] of computeMagnitudes(iq).entries()) {
    if (level <= peak.level) continue;
    const position = computeScanPoint(scan, index % scan.columns, Math.floor(index / scan.columns));
    const errorMm = Math.hypot(position[0] - x, position[1] - z);
    if (errorMm <= radiusMm) peak = { level, errorMm };
  }
  return peak;
}

/** Returns the distance from `point` to the centroid of the image's values within 6 dB of its maximum. */
function measureMainLobeErrorMm({ scan, iq }, point) {
  const magnitudes = computeMagnitudes(iq);
  const threshold = Math.max(...magnitudes) / 2;
  return computePositionErrorMm(
    { scan, iq: iq.map((value, index) => (magnitudes[index >> 1] > threshold ? value : 0)) },
    point,
  );
}

async function expectPointInPosition(bytes, point, options) {
  const file = await decodeChannelData(await bytes, options);
  const image = await beamformFile(file, createPixelWindow(point, 0.9, 0.05));
  file.close();
  expect(measureMainLobeErrorMm(image, point)).toBeLessThan(0.1);
  return file;
}

const PLANES = {
  kind: 'plane',
  elementCount: 24,
  pitchMm: 0.3,
  centerMHz: 5,
  count: 3,
  spanRad: 0.2,
  steerRad: 0.03,
  point: [0.7, 7],
};
const planes = planScanner(PLANES);

describe('a point is imaged within 0.1 mm, for a random probe and sequence', () => {
  const createNumbers = (min, max) => fc.integer({ min: 0, max: 100 }).map((step) => min + ((max - min) * step) / 100);
  const common = {
    elementCount: fc.integer({ min: 25, max: 32 }),
    pitchMm: createNumbers(0.16, 0.2),
    centerMHz: createNumbers(5, 7),
    mmPerUs: createNumbers(1.45, 1.6),
    clockUs: fc.constantFrom(1e-9, 0.004),
    point: fc.tuple(createNumbers(-0.8, 0.8), createNumbers(4.5, 6)),
  };
  const count = fc.integer({ min: 1, max: 3 });
  const lines = { count: fc.integer({ min: 15, max: 18 }), fociMm: fc.tuple(createNumbers(6, 9)) };
  const createSequences = (kind, parameters) => fc.record({ ...common, kind: fc.constant(kind), ...parameters });
  const sequences = [
    createSequences('plane', { count, spanRad: createNumbers(0.05, 0.25), steerRad: createNumbers(-0.1, 0.1) }),
    createSequences('diverging', { count, radiusMm: fc.constantFrom(0, 20) }),
    createSequences('walking', {
      ...lines,
      apertureSize: fc.integer({ min: 12, max: 15 }),
      radiusMm: fc.constantFrom(0, 20),
    }),
    createSequences('sector', { ...lines, spanRad: createNumbers(0.4, 0.6), apexMm: fc.constantFrom(0, 3) }),
  ];

  test.each(Object.keys(LAYOUTS))('%s', async (layout) => {
    async function checkScanner(parameters) {
      const scanner = planScanner(parameters);
      // MUST measures depth from the chord of a convex array.
      const [x, z] = [
        scanner.point[0],
        scanner.point[1] - (layout.startsWith('MUST') ? scanner.faces[0].position[1] : 0),
      ];
      const { acquisition } = await expectPointInPosition(LAYOUTS[layout](scanner), [x, z]);
      expect(acquisition.pulseRepetitionHz).toBeCloseTo(6000, 1);
      expect(acquisition.frameRateHz).toBeCloseTo(6000 / scanner.waves.length, 1);
    }
    const seed = Object.keys(LAYOUTS).indexOf(layout);
    for (const sequence of layout === 'PICMUS' ? sequences.slice(0, 1) : sequences)
      await fc.assert(fc.asyncProperty(fc.noBias(sequence), checkScanner), {
        seed,
        numRuns: 1,
        endOnFailure: true,
      });
  });

  test.each(['TSH', 'MYO', 'UFL', 'EUT', 'INS', 'OSL', 'JHU'])(
    'CUBDL from %s, by its fields and by its name',
    async (source) => {
      const changes = { UFL: { pitchMm: 0.245 }, INS: { spanRad: (32 * Math.PI) / 180, steerRad: 0 } }[source];
      const bytes = await encodeHdf5(createCubdlTree(planScanner({ ...PLANES, ...changes }), source));
      const { acquisition, warnings } = await expectPointInPosition(bytes, PLANES.point);
      expect(warnings).toHaveLength(Number(['TSH', 'MYO', 'UFL', 'INS'].includes(source)));
      expect((await decodeChannelData(bytes, { fileName: `${source}004.hdf5` })).acquisition).toEqual(acquisition);
    },
  );
});

describe('zea', () => {
  const probe = createZeaProbe(planes);

  test('with a sliding receive aperture', async () => {
    const receivers = [0, 3, 6].map((first) =>
      Array.from({ length: 18 }, (_, channel) => first + ((channel + 5) % 18)),
    );
    const bytes = encodeHdf5({ probe, tracks: { track_0: createZeaTrack(planes, { receivers }) } });
    const { acquisition } = await expectPointInPosition(bytes, PLANES.point);
    expect([acquisition.channels, ...acquisition.transmits.map(({ firstReceiver }) => firstReceiver)]).toEqual([
      18, 0, 3, 6,
    ]);
  });

  test('without delays, and with focal distances in wavelengths', async () => {
    const scanner = planScanner({ ...PLANES, kind: 'sector', count: 9, spanRad: 0.4, fociMm: [9] });
    const {
      data,
      scan: { t0_delays, ...scan },
    } = createLegacyZeaTree(scanner);
    const polar_angles = createStoredArray(
      [9],
      scanner.waves.map(({ source }) => Math.atan2(...source)),
    );
    const { acquisition } = await expectPointInPosition(
      encodeHdf5({ data, scan: { ...scan, polar_angles } }),
      PLANES.point,
    );
    expect(Math.hypot(...acquisition.transmits[0].wave.point)).toBeCloseTo(9, 3);
  });

  test('tracks are recordings, chosen by label or index', async () => {
    const [bmode, doppler] = [planes, planScanner({ ...PLANES, count: 1 })].map((scanner) => createZeaTrack(scanner));
    const bytes = await encodeHdf5({ probe, tracks: { track_0: bmode, track_1: { ...doppler, label: 'doppler' } } });
    await expect(decodeChannelData(bytes)).rejects.toThrow(
      '2 recordings; choose one with --recording: 0 (track_0), 1 (doppler)',
    );
    await expect(decodeChannelData(bytes, { recording: 2 })).rejects.toThrow('there is no recording 2');
    for (const recording of ['doppler', '1', 1])
      expect((await decodeChannelData(bytes, { recording })).acquisition.transmits).toHaveLength(1);
  });
});

describe('Verasonics', () => {
  const tree = createVerasonicsTree(planes);
  const changeEntries = ({ structs }, change) =>
    createStructArray(structs.map((entry, index) => ({ ...entry, ...change(entry, index) })));

  test('frames start at the oldest in the ring, and end at the last written one', async () => {
    const { frames, readFrame } = await decodeChannelData(encodeMat5(tree));
    expect(frames).toBe(2);
    expect(readFrame(1)).toEqual(readFrame(0).map((value) => 2 * value));
    const [{ shape, real }] = tree.RcvData.cells;
    const RcvData = createCellArray([
      createStoredArray(
        shape,
        real.map((value, index) => (2 * index < real.length ? value : 0)),
      ),
    ]);
    expect((await decodeChannelData(encodeMat5({ ...tree, RcvData }))).frames).toBe(1);
  });

  test('a sequence that repeats within a frame gives one frame for each repetition', async () => {
    const Event = changeEntries(tree.Event, () => ({ tx: 2 }));
    const { frames, acquisition, readFrame } = await decodeChannelData(encodeMat5({ ...tree, Event }));
    expect([frames, acquisition.transmits.length, Math.round(acquisition.frameRateHz)]).toEqual([6, 1, 6000]);
    expect(readFrame(1)).toEqual((await decodeChannelData(encodeMat5(tree), { transmits: [1] })).readFrame(0));
  });

  test('a multiplexer selects the elements that transmit and receive', async () => {
    const {
      shape: [, count],
      real,
    } = tree.Trans.ElementPos;
    // The probe gains 4 elements on its left, which the second aperture leaves out.
    const columns = [0, 1, 2].flatMap((axis) => [
      ...[4, 3, 2, 1].map((step) => (axis ? 0 : real[0] - 0.3 * step)),
      ...real.slice(axis * count, (axis + 1) * count),
    ]);
    const ApertureES = createStoredArray([2, count + 4], [...Array(count + 8).fill(0), ...tree.Trans.ConnectorES.real]);
    const Trans = { ...tree.Trans, ElementPos: createStoredArray([3, count + 4], columns), HVMux: { ApertureES } };
    const [TX, Receive] = [tree.TX, tree.Receive].map((array) => changeEntries(array, () => ({ aperture: 2 })));
    const { acquisition } = await expectPointInPosition(encodeMat5({ ...tree, Trans, TX, Receive }), PLANES.point);
    expect(acquisition.transmits[0]).toMatchObject({ firstReceiver: 4, aperture: [4, count + 3] });
  });

  test('acquisitions at another frequency are another recording', async () => {
    const Receive = changeEntries(tree.Receive, (_, index) => ({ demodFrequency: index % 3 ? 5 : 4 }));
    await expect(decodeChannelData(encodeMat5({ ...tree, Receive }))).rejects.toThrow(
      '0 (buffer_1_part_1), 1 (buffer_1_part_2)',
    );
  });

  const { RcvData, ...settings } = tree;
  const { frequency, ...Trans } = tree.Trans;
  const createAlternating = () =>
    createStoredArray(
      [24, 1],
      Array.from({ length: 24 }, (_, element) => (-1) ** element),
    );
  test.each([
    ['has no RcvData', settings],
    ['no numeric Trans/frequency', { ...tree, Trans }],
    ['Trans.units must be mm or wavelengths, not cm', { ...tree, Trans: { ...tree.Trans, units: 'cm' } }],
    ['not NS200BWI', { ...tree, Receive: changeEntries(tree.Receive, () => ({ sampleMode: 'NS200BWI' })) }],
    ['to 99999, but RcvData has', { ...tree, Receive: changeEntries(tree.Receive, () => ({ endSample: 99_999 })) }],
    ['uses TX(4), but TX has 3', { ...tree, Event: changeEntries(tree.Event, () => ({ tx: 4 })) }],
    [
      'transmit 0: its elements have opposite polarities',
      { ...tree, TX: changeEntries(tree.TX, () => ({ Apod: createAlternating() })) },
    ],
    [
      'from the nearest plane, focused or diverging wave',
      { ...tree, TX: changeEntries(tree.TX, () => ({ Delay: createAlternating() })) },
    ],
  ])('the error says "%s"', (message, changed) =>
    expect(decodeChannelData(encodeMat5(changed))).rejects.toThrow(message),
  );
});

describe('options', () => {
  const { RF, param } = createMustTree(planes, false);

  test('firstSampleUs and centerMHz replace wrong values', async () => {
    const bytes = encodeMat5({ RF, param: { ...param, t0: 5e-6, fc: 9e6 } });
    const { acquisition } = await expectPointInPosition(bytes, PLANES.point, { firstSampleUs: 2, centerMHz: 5 });
    expect(acquisition.centerMHz).toBe(5);
  });

  test('transmits selects in order, and keeps the frame rate', async () => {
    const [all, some] = await Promise.all(
      [{}, { transmits: [2, 0] }].map((options) => decodeChannelData(encodeMat5({ RF, param }), options)),
    );
    const length = all.readFrame(0).length / 3;
    expect(some.acquisition).toEqual({
      ...all.acquisition,
      transmits: [2, 0].map((index) => all.acquisition.transmits[index]),
    });
    expect(some.readFrame(0).subarray(0, length)).toEqual(all.readFrame(0).subarray(2 * length));
    await expect(decodeChannelData(encodeMat5({ RF, param }), { transmits: [3] })).rejects.toThrow('no transmit 3');
    await expect(readChannelData('absent.mat', undefined, { transmits: [1, 1] })).rejects.toThrow('different indices');
  });

  test('a list of transmits has indices and ranges', () => {
    expect(parseTransmitList('7, 2-4,3')).toEqual([7, 2, 3, 4]);
    for (const text of ['', '3-1', '-1', '1.5', '0-99999999999'])
      expect(() => parseTransmitList(text)).toThrow('such as');
  });

  test('delays for another number of transmits are refused', () => {
    const TXdelay = createStoredArray([24, 2], Array(48).fill(0));
    return expect(decodeChannelData(encodeMat5({ RF, param: { ...param, TXdelay } }))).rejects.toThrow(
      'describe 2 transmits, but RF holds 3',
    );
  });
});

test('LZF is decompressed, and another filter is named', async () => {
  const data = Int16Array.from({ length: 4000 }, (_, index) => index % 7);
  // Opening a file installs the filters, which writing needs too.
  (await openContainer(await encodeHdf5({}))).destroy();
  const bytes = await createHdf5((root) =>
    root.create_dataset({ name: 'a', data, chunks: [2000], compression: 32_000, compression_opts: [] }),
  );
  expect(bytes.length).toBeLessThan(data.byteLength);
  using file = await openContainer(bytes.slice());
  expect(file.getArray('a').read().real).toEqual(data);
  const renamed = Buffer.from(bytes);
  renamed.writeUInt16LE(32_015, renamed.indexOf('lzf') - 8);
  await expect(openContainer(renamed).then((other) => other.getArray('a').read())).rejects.toThrow(
    /filter 32015|checksum/,
  );
});

test("written UFF has what USTB's read_object requires", async () => {
  const source = await decodeChannelData(await encodeHdf5({ channel_data: createUffTree(planes) }));
  (await h5.ready).FS.writeFile('written.uff', await encodeUff(source));
  const file = new h5.File('written.uff', 'r');
  // read_object takes element 1 of the version, so the attribute must be an array of strings.
  expect(file.attrs.version.value).toEqual(['v1.2.0']);
  // It assigns each member to the property of that name, and an unknown one is an error.
  const PROPERTIES = {
    'uff.channel_data':
      'sampling_frequency initial_time sound_speed modulation_frequency sequence probe data PRF pulse',
    'uff.pulse': 'center_frequency fractional_bandwidth',
    'uff.probe': 'geometry origin',
    'uff.wave': 'wavefront source origin delay sound_speed',
    'uff.point': 'distance azimuth elevation',
  };
  function checkObject(node) {
    const {
      name,
      class: className,
      size,
      complex,
    } = Object.fromEntries(Object.entries(node.attrs).map(([key, { value }]) => [key, value]));
    expect(name).toBe(node.path.split('/').at(-1));
    if (!(node instanceof h5.Group))
      return expect([className, complex[0]]).toEqual([name === 'wavefront' ? 'uff.wavefront' : 'single', 0]);
    if (size[0] * size[1] > 1) expect(node.keys()).toHaveLength(size[0] * size[1]);
    else expect(PROPERTIES[className].split(' ')).toEqual(expect.arrayContaining(node.keys()));
    for (const child of node.values()) checkObject(child);
  }
  checkObject(file.get('channel_data'));
  expect(file.get('channel_data/PRF').value[0]).toBe(6000);
  file.close();
});

describe('the reference files', () => {
  const openFile = (name, options) => readChannelData(join(DATA_DIRECTORY, 'rf/scanners', name), undefined, options);
  const POINTS = [
    [-3, 15],
    [2, 25],
  ];
  const createGrid = (xs, zs) => xs.flatMap((x) => zs.map((z) => [x, z]));
  const createBounds = (points, marginMm) => {
    const [xMm, zMm] = [0, 1].map((axis) =>
      [Math.min, Math.max].map(
        (select, end) => select(...points.map((point) => point[axis])) + (2 * end - 1) * marginMm,
      ),
    );
    return { xMm, zMm };
  };

  /** Checks the centroids, on the default grid, and that the default view holds the points. */
  async function expectPoints(file, points, options) {
    const { view } = resolveImaging(file.acquisition, options);
    const image = await beamformFile(file, { ...createBounds(points, 2), ...options });
    file.close();
    for (const point of points) {
      expect(isInView(view, point, 0)).toBe(true);
      expect(computePositionErrorMm(image, point, 2), `${point}`).toBeLessThan(0.1);
    }
    return image;
  }

  test.for([
    ...[
      'zea_plain.hdf5',
      'zea_waveform.hdf5',
      'zea_lens.hdf5',
      'zea_blosc.hdf5',
      'must_3angles.mat',
      'verasonics.mat',
      'cubdl.hdf5',
    ].map((name) => [name, POINTS]),
    ['uff_steered.uff', [[10, 28]]],
    [
      'must_convex.mat',
      [
        [0, 30],
        [12, 45],
      ],
    ],
  ])('%s', async ([name, points], context) => {
    requireData(context);
    await expectPoints(await openFile(name), points);
  });

  test.for([
    ['convex_cut.hdf5', [[18.9, 12.2]], true],
    ['linear_4ns.hdf5', createGrid([0, 8.5], [10, 20, 30]), false],
    ['uff_two_zones.uff', createGrid([0, 5], [8, 15, 28]), false],
  ])('%s is summed on lines at f/1', async ([name, points, isFan], context) => {
    requireData(context);
    const file = await openFile(name);
    expect(resolveImaging(file.acquisition)).toMatchObject({ grid: 'lines', fNumber: 1, scan: { fan: isFan } });
    const image = await expectPoints(file, points);
    const levels = points.filter(([, z]) => z === points[0][1]).map((point) => findPeak(image, point, 1).level);
    expect(Math.min(...levels) / Math.max(...levels)).toBeGreaterThan(0.5);
  });

  test('phased_apex.hdf5 is a 90° sector from a virtual apex', async (context) => {
    requireData(context);
    const file = await openFile('phased_apex.hdf5');
    const { scan } = resolveImaging(file.acquisition);
    expect([scan.anchor[1], (180 * scan.step[0] * (scan.columns - 1)) / Math.PI]).toEqual([
      expect.closeTo(-9.6, 1),
      expect.closeTo(90, 0),
    ]);
    const locatePoint = ([radius, degrees]) => [
      radius * Math.sin((degrees * Math.PI) / 180),
      radius * Math.cos((degrees * Math.PI) / 180) - 9.6,
    ];
    // At 40° a point is 3 to 4 mm wide and skewed. The one beam that passes nearest to it gives its peak.
    for (const point of createGrid([35, 60], [40]).map(locatePoint))
      expect(
        findPeak(
          await beamformFile(
            await openFile('phased_apex.hdf5', { transmits: [60] }),
            createPixelWindow(point, 0.6, 0.03),
          ),
          point,
          1,
        ).errorMm,
      ).toBeLessThan(0.1);
    const image = await expectPoints(file, createGrid([35, 60], [0, 20]).map(locatePoint));
    for (const point of createGrid([35, 60], [40]).map(locatePoint))
      expect(computePositionErrorMm(image, point, 2)).toBeLessThan(0.15);
  });

  test('zea_harmonic.hdf5 has no echo of the fundamental', async (context) => {
    requireData(context);
    const file = await openFile('zea_harmonic.hdf5');
    expect([file.acquisition.centerMHz, file.description.transmitMHz]).toEqual([5, 2.5]);
    const image = await expectPoints(file, POINTS, { xMm: [-5, 6], zMm: [10, 27] });
    expect(findPeak(image, [4, 12], 1).level / findPeak(image, POINTS[0], 1).level).toBeLessThan(1e-3);
  });

  test('speed_1540.hdf5 at 1450 m/s is speed_1450.hdf5', async (context) => {
    requireData(context);
    const points = [
      [0, 25],
      [7, 25],
    ];
    const expected = await expectPoints(await openFile('speed_1450.hdf5'), points);
    const actual = await expectPoints(await openFile('speed_1540.hdf5'), points, { soundSpeedMS: 1450 });
    expect(computeRmsError(actual.iq, expected.iq)).toBeLessThan(1e-3);
  });

  test('uff_nopulse_noise.uff has an estimated frequency, and says so', async (context) => {
    requireData(context);
    const file = await openFile('uff_nopulse_noise.uff');
    expect(Math.abs(file.acquisition.centerMHz / 5 - 1)).toBeLessThan(0.05);
    expect([file.description.assumed, file.warnings]).toEqual([['centerMHz'], [expect.stringContaining('estimated')]]);
    await expectPoints(file, POINTS);
  });

  test('uff_two.uff needs a choice', async (context) => {
    requireData(context);
    await expect(openFile('uff_two.uff')).rejects.toThrow(
      /uff_two.uff: .* 0 \(channel_data_points\), 1 \(channel_data_speckle\)/,
    );
    await expectPoints(await openFile('uff_two.uff', { recording: 'channel_data_points' }), [POINTS[1]]);
    await expectPoints(await openFile('uff_two.uff', { recording: 1 }), [POINTS[0]]);
  });
});
