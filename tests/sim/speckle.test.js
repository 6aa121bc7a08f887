import { expect, test } from 'vitest';
import { FrameCrop, SpeckleScene } from '../../src/kernels/shaders.generated.ts';
import { extractCrops, MAX_RADIUS_PX } from '../../src/kernels/sim/speckle.ts';
import { encodeStructs } from '../../src/runtime/struct.ts';
import { createPhantom, DEFAULT_PATCH } from '../../src/sim/speckle/components.ts';
import { drawCrop, POOL_MARGIN_PX } from '../../src/sim/speckle/crops.ts';
import { createProbe } from '../../src/sim/speckle/probe.ts';
import { renderScenes } from '../../src/sim/speckle/render.ts';
import { estimateSpeckleDeviation } from '../../src/sim/speckle/scanner.ts';
import { drawOctScene, drawUltrasoundScene } from '../../src/sim/speckle/scenes.ts';
import { IDENTITY_SCREEN } from '../../src/sim/speckle/screen.ts';
import { SPECKLE_SOURCES } from '../../src/train/speckle-source.ts';
import { convertDbToAmplitude, createArray } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/speckle.js';
import { baselineDevice, computeMaxDifference, openDeviceWithLimits } from '../support/gpu.js';
import { computeMean } from '../support/scores.js';
import { runOnDevice } from '../support/toolkit.js';

const renderBaseline = (scenes, size) => renderScenes(baselineDevice, scenes, size);
const drawScenes = (draw, count, size) => createArray(count, (index) => draw(new Random(7, index), size));
const computeCovariance = (a, b) =>
  computeMean(a.map((value, index) => value * b[index])) - computeMean(a) * computeMean(b);
const createScene = (key, extent, probe, phantom) => ({
  key: [key, 0],
  extent,
  probe: createProbe(probe),
  screen: IDENTITY_SCREEN,
  phantom: createPhantom(phantom),
});

const readImages = async (gpu, { region }) => new Float32Array(await gpu.readBytes(region));

function allocatePairs(buffers, images, [width, height], frameCount) {
  const allocateImages = (count) => ({
    images,
    width,
    height,
    frameCount: count,
    region: buffers.allocate(4 * images * width * height * count),
  });
  return { input: allocateImages(frameCount), target: allocateImages(1), interfaces: allocateImages(1) };
}

const removeRounding = (scene) => ({ ...scene, screen: { ...scene.screen, jpegStep: 0, levelStep: 1 } });

async function expectReferenceFrames(scenes, [width, height], frameCount) {
  const { instance, interfaces } = await renderScenes(baselineDevice, scenes, [width, height], frameCount);
  const renderAll = (renderFrame) =>
    scenes.flatMap((scene) =>
      createArray(frameCount, (frame) => renderFrame(scene, { width, height, frame, frameCount })).flat(),
    );
  // Rounding to 8 bits accounts for 0.5 of this.
  expect(255 * computeMaxDifference(instance, renderAll(reference.renderInstance))).toBeLessThan(1);
  expect([...interfaces]).toEqual(renderAll(reference.renderInterfaces));
  return interfaces;
}

test('instances and interface maps match the reference', async () => {
  const size = [35, 27];
  const candidates = drawScenes(drawUltrasoundScene, 400, size);
  const features = [
    ({ probe }) => probe.carrier,
    ({ probe }) => probe.speckle < 1,
    ({ probe }) => probe.steering,
    ({ probe }) => probe.hasPersistence,
    ({ probe }) => probe.sCurve,
    ({ probe }) => probe.coarseSpeckle[1]?.patchiness,
    ({ screen }) => screen.apexPx,
    ({ screen }) => screen.smoothing[0],
    ({ screen }) => screen.view !== DEFAULT_PATCH && !screen.isViewMirrored,
    ({ screen }) => screen.isViewMirrored,
    ({ screen }) => screen.gamma !== 1,
    ({ screen }) => screen.grabberNoise,
    ({ screen }) => screen.beamSharpness > 1,
    ({ screen }) => screen.scannerFilter.streakWeight && screen.scannerFilter.enhancement,
    ({ screen }) => screen.graphics.some(({ glyphCellPx }) => glyphCellPx),
    ({ screen }) => screen.graphics.some(({ dashFraction }) => dashFraction < 0.6),
    ({ phantom }) => phantom.texture.skew,
    ({ phantom }) => phantom.warpPx,
    ({ phantom }) => phantom.wireRowCount && phantom.pixelAspect > 2,
    ({ phantom }) => phantom.mottles.some(({ sharpness }) => sharpness),
    ({ phantom }) => phantom.mottles.some(({ patchiness }) => patchiness),
    ({ phantom }) => phantom.patches.some(({ specularAmplitude, gapDepth }) => specularAmplitude && gapDepth),
  ];
  const selected = features.flatMap((hasFeature) => {
    const matches = candidates.filter(hasFeature).slice(0, 2);
    expect(matches, String(hasFeature)).toHaveLength(2);
    return matches;
  });
  const scenes = [...new Set(selected), ...drawScenes(drawOctScene, 10, size)].map(removeRounding);
  expect(computeMean(await expectReferenceFrames(scenes, size, 1))).toBeGreaterThan(0);
});

test('the five frames of moving tissue match the reference', async () => {
  const size = [21, 17];
  await expectReferenceFrames(
    createArray(5, (index) => removeRounding(drawUltrasoundScene(new Random(8, index), size, 5))),
    size,
    5,
  );
});

test('levelStep rounds an instance to its multiples', async () => {
  const scene = createScene(1, [29, 19], { sigmaPx: [1.5, 0.8] });
  const { instance } = await renderBaseline([{ ...scene, screen: { ...IDENTITY_SCREEN, levelStep: 6 } }], [29, 19]);
  expect(instance.every((grey) => Math.round(255 * grey) % 6 === 0)).toBe(true);
  expect(255 * computeMaxDifference(instance, reference.renderInstance(scene, { width: 29, height: 19 }))).toBeLessThan(
    3.5,
  );
});

test('JPEG matches the reference, and does not change the mean image', async () => {
  const size = [29, 19];
  const scene = createScene(1, size, { sigmaPx: [1.5, 0.8] });
  const screen = { ...IDENTITY_SCREEN, jpegStep: 7.3, jpegShift: [3, 6] };
  const [plain, coded] = [await renderBaseline([scene], size), await renderBaseline([{ ...scene, screen }], size)];
  const convertToLevels = (grey) => Array.from(grey, (value) => Math.round(255 * value));
  expect(
    computeMaxDifference(
      convertToLevels(coded.instance),
      reference.applyJpeg(convertToLevels(plain.instance), ...size, screen),
    ),
  ).toBeLessThan(0.501);
  expect(computeMaxDifference(convertToLevels(coded.instance), convertToLevels(plain.instance))).toBeGreaterThan(5);
  expect(coded.mean).toEqual(plain.mean);
});

test('uniform tissue gives independent instances of Rayleigh speckle, at its stated level', async () => {
  const scenes = [1, 2].map((key) => createScene(key, [256, 256], { sigmaPx: [1.5, 1], tissueGrey: 0.7, rangeDb: 70 }));
  const amplitudes = Array.from((await renderBaseline(scenes, [256, 256])).instance, (level) =>
    convertDbToAmplitude((level - 0.7) * 70),
  );
  const [first, second] = [amplitudes.slice(0, 256 ** 2), amplitudes.slice(256 ** 2)];
  expect(Math.abs(computeMean(first) / Math.sqrt(computeCovariance(first, first)) - 1.913)).toBeLessThan(0.05);
  expect(Math.abs(computeMean(first.map((amplitude) => amplitude ** 2)) - 1)).toBeLessThan(0.05);
  expect(Math.abs(computeCovariance(first, second) / computeCovariance(first, first))).toBeLessThan(0.05);
});

const SCANNER_FILTER = {
  isEnabled: 1,
  fineSigma: [0.6, 0.5],
  coarseSigma: [0.6, 2],
  enhancement: 0.8,
  streakWeight: 0,
  streakStep: [1, 1],
};

test.for([
  ['one look', {}],
  ['sparse scatterers', { scatterers: 3 }],
  ['clipped blacks and a grey map', { tissueGrey: 0.25, gamma: 1.6 }],
  ['compounding, side lobes and white noise', { speckle: 0.5, lobes: { sincs: 1, count: 1.2 }, whiteNoise: 0.3 }],
  ['three steered looks and an S-shaped grey map', { lookCount: 3, steering: 0.2, sCurve: 0.8 }],
  ['two looks at sparse scatterers', { lookCount: 2, scatterers: 5 }],
  ['persistence', { lookCount: 3, hasPersistence: 1 }],
  ["a scanner's filter and gamma", { tissueGrey: 0.7 }, 6, SCANNER_FILTER],
  // No wire: the carrier would modulate a wire's echo, and the mean image deliberately omits that modulation.
  ['rectified RF', { carrier: 1.7 }, 0],
])('with %s, the mean image is the mean of 2000 instances', async ([, settings, amplitude = 6, scannerFilter]) => {
  const size = [24, 12];
  const phantom = {
    patches: [{ ...DEFAULT_PATCH, centre: [24, 6], radii: [8, 20], underlyingGain: 0.2 }],
    wireRows: [{ first: [5.3, 6], spacing: [9, 0], count: 1, amplitude }],
  };
  const scenes = createArray(2000, (key) =>
    createScene(key, size, { sigmaPx: [1.6, 1], noiseFloor: 0.03, ...settings }, phantom),
  );
  const speckleDeviation = scannerFilter && estimateSpeckleDeviation(scenes[0].probe, [1.6, 1], scannerFilter);
  const screen = { ...IDENTITY_SCREEN, ...(scannerFilter && { scannerFilter, speckleDeviation, gamma: 2 }) };
  const rendered = await renderBaseline(
    scenes.map((scene) => ({ ...scene, screen })),
    size,
  );
  const errors = createArray(
    24 * 12,
    (pixel) => computeMean(createArray(2000, (image) => rendered.instance[image * 288 + pixel])) - rendered.mean[pixel],
  );
  // The sampling error of 2000 instances is 0.5 grey levels, and 1 for rectified RF.
  expect(255 * Math.sqrt(computeMean(errors.map((error) => error ** 2)))).toBeLessThan(1.5);
});

test.each([drawUltrasoundScene, drawOctScene])('drawn scenes always fit the shaders', (draw) => {
  const scenes = drawScenes(draw, 3000, [128, 96]);
  const fitsShaders = ({ probe, extent }) =>
    probe.lateral.radius <= MAX_RADIUS_PX[0] &&
    probe.axial.radius <= MAX_RADIUS_PX[1] &&
    extent[0] <= 256 &&
    extent[1] <= 192;
  expect(scenes.every(fitsShaders)).toBe(true);
  expect(JSON.stringify(scenes)).not.toContain('null');
  expect(() => encodeStructs(SpeckleScene, scenes)).not.toThrow();
});

test('a batch is split to fit a low binding limit, with the same images', async () => {
  const scenes = drawScenes(drawUltrasoundScene, 5, [32, 24]);
  const small = await openDeviceWithLimits({ maxStorageBufferBindingSize: 900_000 });
  expect(await renderScenes(small, scenes, [32, 24])).toEqual(await renderScenes(baselineDevice, scenes, [32, 24]));
});

test('crops match the reference, for every interpolation and kind of neighbour', () =>
  runOnDevice(baselineDevice, async (gpu) => {
    const [size, sceneCount, frameCount] = [[19, 13], 48, 5];
    const poolSize = size.map((sidePx) => sidePx + POOL_MARGIN_PX);
    const random = new Random(3);
    const createFrames = () =>
      createArray(sceneCount * frameCount, () =>
        createArray(poolSize[0] * poolSize[1], () => Math.fround(random.uniform())),
      );
    const frames = { instance: createFrames(), mean: createFrames(), interfaces: createFrames() };
    const uploadPool = (key) => ({
      width: poolSize[0],
      height: poolSize[1],
      region: gpu.buffers.upload(Float32Array.from(frames[key].flat())),
    });
    const crops = createArray(sceneCount, (sceneIndex) =>
      drawCrop(random, {
        size,
        frameCount,
        firstScene: 0,
        sceneIndex,
        sceneCount,
        stillFrame: 1,
        enlargement: sceneIndex % 3 ? 2.3 : 1,
      }),
    );
    expect(new Set(crops.flat().map(({ interpolation }) => interpolation)).size).toBe(3);
    expect(crops.flat().some(({ replacedDisc }) => replacedDisc[2] > 0)).toBe(true);

    const pairs = allocatePairs(gpu.buffers, sceneCount, size, frameCount);
    const pool = { instance: uploadPool('instance'), mean: uploadPool('mean'), interfaces: uploadPool('interfaces') };
    await gpu.run([extractCrops(pool, gpu.buffers.uploadStructs(FrameCrop, crops.flat()), pairs)]);
    const measureError = async (name, key, selected) =>
      computeMaxDifference(
        await readImages(gpu, pairs[name]),
        selected.flatMap((crop) => reference.extractCrop(frames[key][crop.source], poolSize, crop, size)),
      );
    const middleCrops = crops.map((frameCrops) => frameCrops[2]);
    expect(255 * (await measureError('input', 'instance', crops.flat()))).toBeLessThan(0.51);
    expect(await measureError('target', 'mean', middleCrops)).toBeLessThan(1e-4);
    expect(
      await measureError(
        'interfaces',
        'interfaces',
        middleCrops.map((crop) => ({ ...crop, interpolation: 0 })),
      ),
    ).toBe(0);
  }));

test('a batch depends on its seed, set and index, and not on the batches before it', async () => {
  const readLastBatch = (seed, selections) =>
    runOnDevice(baselineDevice, async (gpu) => {
      const pairs = allocatePairs(gpu.buffers, 3, [32, 32], 5);
      const loader = SPECKLE_SOURCES.ultrasound(gpu.buffers, pairs.target, seed, pairs);
      for (const selection of selections) {
        await loader.prepare(...selection);
        loader.select(...selection);
      }
      await gpu.run(loader.dispatches);
      return readImages(gpu, pairs.input);
    });
  // By batch 144, new groups have replaced the first two slots of the pool.
  const expected = await readLastBatch(1, [['training', 144]]);
  expect(
    await readLastBatch(1, [
      ['training', 4],
      ['training', 142],
      ['validation', 1],
      ['training', 143],
      ['training', 144],
    ]),
  ).toEqual(expected);
  expect(await readLastBatch(1, [['training', 143]])).not.toEqual(expected);
  expect(await readLastBatch(2, [['training', 144]])).not.toEqual(expected);
  expect(await readLastBatch(1, [['validation', 144]])).not.toEqual(expected);
});
