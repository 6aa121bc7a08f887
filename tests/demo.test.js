// The demo page, as a production build, in headless Chromium. Node runs the same jobs on another driver.
// The build substitutes a smaller simulator scene and cheaper classical filters, from demo-substitutes.js.
// The tests share one page, and suspend a job with a gate where they need it to be in progress.
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { build } from 'vite';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { decodePng } from '../src/formats/images/png-codec.ts';
import { bytesSource, createDespeckler, despeckleStack, displayOf, openStack, readGreyFrames } from '../src/index.ts';
import { openDemoPage } from './demo-page.js';
import * as substitutes from './demo-substitutes.js';
import { runWithBeamformer, runWithSimulator } from './support/acoustics.js';
import { CHROMIUM, launchChromium, serveDirectory } from './support/browser.js';
import { computeMaxDifference, fullDevice } from './support/gpu.js';
import { requireOrSkip } from './support/required.js';
import { createDicomFile, createTestStack, decodeStack, encodeStack, runPython, runTool } from './support/stacks.js';

const VIEWPORTS = { desktop: { width: 900, height: 600 }, phone: { width: 390, height: 664 } };
const BASE_PATH = 'any/base/path/';
const [WIDTH, HEIGHT] = [48, 40];
const CINE_FRAME_COUNT = 30;

const temporaryDirectory = mkdtempSync(join(tmpdir(), 'speckless-demo-'));
const sampleFile = readFileSync('examples/sample.png');
const sample = decodePng(sampleFile);

/** Returns tissue from the sample. Each `index` gives different speckle. */
const cropSample = (index = 0) =>
  Uint8Array.from(
    { length: WIDTH * HEIGHT },
    (_, pixel) => sample.data[(110 + Math.floor(pixel / WIDTH)) * sample.width + 210 + 7 * index + (pixel % WIDTH)],
  );
const cropFrames = (frameCount) => Array.from({ length: frameCount }, (_, index) => cropSample(index));
const encodeFrames = (frames, format, fields) =>
  encodeStack(
    { info: createTestStack({ width: WIDTH, height: HEIGHT, frames: frames.length, ...fields }).info, frames },
    format,
  );
const createDicom = (frames, values, options) =>
  createDicomFile(
    { Columns: WIDTH, Rows: HEIGHT, NumberOfFrames: frames.length, PixelData: Buffer.concat(frames), ...values },
    options,
  );
const [stillFile, cineFile] = [await encodeFrames(cropFrames(1), 'png'), createDicom(cropFrames(3))];
const TEXT_FILE = { 'notes.txt': Buffer.from('no image') };

/** Creates a DICOM file of compressed frames, in the transfer syntax 1.2.840.10008.1.2.4.`syntaxSuffix`. */
function createCompressedDicom(codestreams, syntaxSuffix) {
  const encodeHeader = (tag, length) =>
    Buffer.concat([Buffer.from(tag, 'hex'), Buffer.from(Uint32Array.of(length).buffer)]);
  const tail = [
    encodeHeader('e07f10004f420000', 0xffffffff),
    ...[Buffer.alloc(0), ...codestreams].flatMap((fragment) => [encodeHeader('feff00e0', fragment.length), fragment]),
    encodeHeader('feffdde0', 0),
  ];
  return createDicom(codestreams, { PixelData: undefined }, { syntax: `1.2.840.10008.1.2.4.${syntaxSuffix}`, tail });
}

/** Encodes the first `frameCount` frames of `cropSample` with ffmpeg, at 20 frames a second. */
function encodeWithFfmpeg(context, fileName, frameCount, encoderOptions) {
  const path = join(temporaryDirectory, fileName);
  const input = `-v error -loop 1 -r 20 -i examples/sample.png -vf crop=${WIDTH}:${HEIGHT}:210+7*n:110`;
  runTool(context, 'ffmpeg', [...`${input} -frames:v ${frameCount} ${encoderOptions}`.split(' '), path]);
  return readFileSync(path);
}

async function despeckleInNode(bytes, options) {
  const frames = [];
  const writer = { append: async (frame) => void frames.push(frame), finish: async () => {} };
  await despeckleStack(fullDevice, await openStack(bytesSource(bytes)), writer, options);
  return frames;
}

/** Expects at most one grey level of difference. */
function expectClose(actual, expected, message) {
  expect(actual.length).toBe(expected.length);
  expect(computeMaxDifference(actual, expected), message).toBeLessThanOrEqual(1);
}

function expectFramesClose(actual, expected) {
  expect(actual.length).toBe(expected.length);
  for (const [index, frame] of actual.entries()) expectClose(frame, expected[index]);
}

const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

const simulateInNode = (focusMm, cyst) =>
  runWithSimulator(fullDevice, substitutes.createSetup(focusMm), async ({ acquisition, phantom, channelData }) => {
    const frame = await channelData(substitutes.applyCyst(await phantom(), cyst));
    return runWithBeamformer(fullDevice, acquisition, substitutes.IMAGING, ({ bmode }) =>
      bmode([frame], substitutes.WHITE_ENVELOPE),
    );
  });

test('the opening picture is the default result for the sample', async () => {
  const [expected] = await despeckleInNode(sampleFile, {});
  expectClose(decodePng(readFileSync('demo/sample-despeckled.png')).data, expected, 'run: npm run demo:sample');
});

let [browser, server, pageUrl, demo, page] = [];
beforeAll(async () => {
  if (!CHROMIUM) return;
  await build({
    root: 'demo',
    logLevel: 'error',
    resolve: {
      alias: { './scene.ts': resolve('tests/demo-substitutes.js'), speckless: resolve('tests/demo-library.js') },
    },
    build: { outDir: join(temporaryDirectory, BASE_PATH), reportCompressedSize: false },
  });
  // Skia's CPU backend paints the page at a fraction of the cost of the software adapter.
  const extraArgs = ['--disable-gpu-compositing'];
  [browser, server] = await Promise.all([launchChromium({ extraArgs }), serveDirectory(temporaryDirectory)]);
  pageUrl = server.url + BASE_PATH;
  demo = await openDemoPage(browser, pageUrl, VIEWPORTS.desktop);
  page = demo.page;
  await demo.waitUntilStarted();
});
afterAll(async () => {
  await Promise.all([browser?.close(), server?.close()]);
  rmSync(temporaryDirectory, { recursive: true });
});

/** Declares tests that start from the sample, and must log no error. */
function describeInBrowser(title, viewport, declareTests) {
  describe(title, () => {
    beforeEach(async (context) => {
      requireOrSkip(context, CHROMIUM, 'Chromium (set SPECKLESS_CHROMIUM)');
      await page.setViewportSize(viewport);
    });
    afterEach(async () => {
      const errors = [...(demo?.errors ?? [])];
      await demo?.resetState();
      expect(errors).toEqual([]);
    });
    declareTests();
  });
}

/** Opens files and waits for the first one's result, with the cheapest method. */
async function openWithMedian(files) {
  await demo.selectMedian();
  await demo.dropFiles(files);
  return demo.waitForStatus();
}

/** Calls `callback` at each viewport size, for a state that is expensive to reach twice. */
async function repeatAtEachSize(targetPage, callback) {
  for (const viewport of Object.values(VIEWPORTS)) {
    await targetPage.setViewportSize(viewport);
    await callback();
  }
}

async function startGatedJob(gate, startJob) {
  await demo.closeGate(gate);
  await startJob();
  await demo.waitForGate(gate);
}
const startGatedSave = () => startGatedJob('blobRead', () => page.press('#download', 'Enter'));
const getValue = (id) => page.inputValue(`#${id}`);
const expectInViewport = async (selector, target = demo) =>
  expect(await target.isInViewport(selector), selector).toBe(true);

describeInBrowser('the opening view', VIEWPORTS.desktop, () => {
  test('has a finished comparison, the notices, and links to a manual under the base path', async () => {
    await demo.waitForStatus();
    expect(computeMaxDifference(await demo.readCanvas('before'), sample.data)).toBe(0);
    const result = decodePng(readFileSync('demo/sample-despeckled.png')).data;
    expect(computeMaxDifference(await demo.readCanvas('after'), result)).toBe(0);
    expect(await demo.getText('#summary')).toMatch(/Removes speckle.*never leave this device.*not a medical device/s);
    await repeatAtEachSize(page, async () => {
      for (const selector of ['#summary', '#comparison', '#open']) await expectInViewport(selector);
    });
    expect(await demo.listAccessibilityViolations()).toEqual([]);

    const manualUrls = await page.$$eval('a', (links) => links.map(({ href }) => href));
    const readme = await (await fetch(manualUrls[0])).text();
    for (const [, path] of readme.matchAll(/(?:href|src)="([\w./-]+)[#"]/g))
      manualUrls.push(new URL(path, manualUrls[0]).href);
    expect(manualUrls).toContain(`${pageUrl}manual/docs/before-after.png`);
    expect(manualUrls.filter((url) => !existsSync(join(temporaryDirectory, new URL(url).pathname)))).toEqual([]);
  });

  test('offline, the sample opens, and a job or the simulator gives a plain message and succeeds on retry', async () => {
    if (demo.requests.some((request) => request.includes('default.generated'))) {
      await page.reload();
      await demo.waitUntilStarted();
    }
    await openWithMedian({ 'still.png': stillFile });
    await page.context().setOffline(true);
    onTestFinished(() => page.context().setOffline(false));
    await demo.setControls({ method: 'network', modality: 'oct' });
    await demo.waitForStatus('failed');
    await expect.poll(() => demo.requests.join(), { timeout: 150_000 }).toContain('oct.generated');
    await demo.setControls({ modality: 'ultrasound' });
    const MESSAGE = /: part of this page could not be loaded. Check your connection, and try again.$/;
    await repeatAtEachSize(page, async () => {
      await page.click('#live-tab');
      expect(await demo.waitForStatus('failed', 'live-status')).toMatch(MESSAGE);
      await expectInViewport('#live-status button');
      await page.click('#scan-tab');
      await demo.selectScan('simulated-neck.png');
      expect(await demo.waitForStatus()).toContain('480 × 400');
      await demo.selectScan('still.png');
      expect(await demo.waitForStatus('failed')).toMatch(MESSAGE);
      await expectInViewport('#scan-status button');
    });

    await page.context().setOffline(false);
    await page.click('#scan-status button');
    await demo.waitForStatus();
    expectClose(await demo.readCanvas('after'), (await despeckleInNode(stillFile, {}))[0]);
    await page.click('#live-tab');
    expect(await demo.waitForStatus('done', 'live-status')).toMatch(/scatterers to both images/);
    expect(demo.errors.splice(0).filter((error) => !error.includes('ERR_INTERNET_DISCONNECTED'))).toEqual([]);
  });
});

for (const [size, viewport] of Object.entries(VIEWPORTS)) {
  describeInBrowser(`at ${size} size`, viewport, () => {
    test('a text file dropped during filtering or saving gives a message, and the job finishes', async () => {
      await demo.selectMedian();
      await startGatedJob('readback', () => demo.dropFiles({ 'still.png': stillFile }));
      await demo.dropFiles(TEXT_FILE);
      expect(await demo.waitForStatus('failed', 'alert')).toMatch(/^notes.txt: not an image/);
      expect(await demo.waitForStatus('busy')).toBe('Despeckling still.png…');
      for (const selector of ['#comparison', '#alert', '#scan-status']) await expectInViewport(selector);
      await demo.openGates();
      await demo.waitForStatus();
      const expected = await despeckleInNode(stillFile, { method: 'median' });
      expectClose(await demo.readCanvas('after'), expected[0]);

      await startGatedSave();
      await demo.dropFiles(TEXT_FILE);
      expect(await demo.waitForStatus('failed', 'alert')).toMatch(/^notes.txt: not an image[^\n]*$/);
      expectFramesClose((await decodeStack((await demo.captureDownload(demo.openGates)).bytes)).frames, expected);
    });

    test('a save keeps its settings when the method and blend change and another scan is dropped', async () => {
      await openWithMedian({ 'cine.dcm': cineFile });
      await demo.setControls({ blend: 60 });
      await startGatedSave();
      await demo.setControls({ blend: 20 });
      await demo.setControls({ method: 'bilateral' });
      expect(await demo.waitForStatus('busy')).toBe('Saving cine-despeckled-ultrasound-median-blend60.dcm…');
      await demo.dropFiles({ 'still.png': stillFile });
      expect(await demo.waitForStatus()).toMatch(/^still.png/);

      const { name, bytes } = await demo.captureDownload(demo.openGates);
      expect(name).toBe('cine-despeckled-ultrasound-median-blend60.dcm');
      const expected = await despeckleInNode(cineFile, { method: 'median', blend: 0.6 });
      expectFramesClose((await decodeStack(bytes)).frames, expected);
      await demo.selectScan('cine.dcm');
      await demo.waitForStatus();
      const [expectedNext] = await despeckleInNode(cineFile, { method: 'bilateral', blend: 0.2 });
      expectClose(await demo.readCanvas('after'), expectedNext);
    });

    test('a cine with a damaged frame gives a message that names the frame, and the finished scan stays', async () => {
      const status = await openWithMedian({ 'still.png': stillFile });
      const result = await demo.readCanvas('after');
      const jpeg = await encodeFrames(cropFrames(1), 'jpeg');
      await demo.dropFiles({ 'damaged.dcm': createCompressedDicom([jpeg, Buffer.from(jpeg).fill(0, 3), jpeg], 50) });
      expect(await demo.waitForStatus('failed', 'alert')).toMatch(/^damaged.dcm: frame 2 of 3 cannot be decoded/);
      expect(await demo.waitForStatus()).toBe(status);
      expect(await demo.readCanvas('after')).toEqual(result);
    });

    test("each file is filtered and stamped as its header's modality", async () => {
      for (const [code, modality, otherModality] of [
        ['OPT', 'oct', 'ultrasound'],
        ['US', 'ultrasound', 'oct'],
      ]) {
        await openWithMedian({ 'still.png': stillFile });
        await demo.setControls({ modality: otherModality });
        await demo.waitForStatus();
        await openWithMedian({ 'scan.dcm': createDicom(cropFrames(1), { Modality: code }) });
        expect(await getValue('modality')).toBe(modality);
        const { name, bytes } = await demo.captureDownload();
        expect(name).toBe(`scan-despeckled-${modality}-median.dcm`);
        expect(bytes.includes(`modality ${modality},`)).toBe(true);
      }
    });

    test('a file with no scan gives a warning and no download, unless the user overrides it', async () => {
      await demo.selectMedian();
      await demo.dropFiles({ 'blank.png': await encodeFrames([cropSample().fill(90)], 'png') });
      expect(await demo.waitForStatus('failed')).toBe('blank.png: no scan was found in it, so nothing was filtered.');
      await page.press('#download', 'Enter');
      expect(await page.getAttribute('#scan-status', 'data-kind')).toBe('failed');
      expect(await demo.getText('#after-label')).toMatch(/not filtered/i);
      // Focusing the button scrolled a phone to the controls.
      for (const selector of ['#download', '#comparison', '#scan-status']) await expectInViewport(selector);
      await page.click('#scan-status button');
      expect(await demo.waitForStatus()).toContain('Despeckled in');
    });

    test('frame 28 of a cine that is being filtered shows its input, marked as not filtered', async () => {
      await demo.selectMedian();
      await startGatedJob('readback', () => demo.dropFiles({ 'cine.dcm': createDicom(cropFrames(CINE_FRAME_COUNT)) }));
      await demo.setControls({ frame: 28 });
      for (const id of ['before', 'after']) expect(await demo.readCanvas(id)).toEqual(cropSample(27));
      expect(await demo.getText('#after-label')).toMatch(/not filtered/i);
      for (const selector of ['#comparison', '#player', '#scan-status progress']) await expectInViewport(selector);
      await demo.openGates();
      await demo.waitForStatus();
      expect(await demo.getText('#after-label')).toMatch(/after/i);
      expect(computeMaxDifference(await demo.readCanvas('after'), cropSample(27))).toBeGreaterThan(30);
    });

    test('dragging the cyst over the point targets keeps the brightness, and dragging the marker moves the focus', async () => {
      await page.click('#live-tab');
      expect(page.url()).toBe(`${pageUrl}#simulator`);
      await demo.setControls({ 'cyst-x': 3, 'cyst-z': 8, 'cyst-radius': 0.5, focus: 11 });
      await demo.waitForStatus('done', 'live-status');
      const { width, height } = await page.locator('#bmode').boundingBox();
      if (size === 'phone') expect(width).toBe(viewport.width);
      const pixelsPerMm = height / 17.5;
      const measureDeepestQuarter = async () =>
        computeMean((await demo.readCanvas('bmode')).filter((_, index, { length }) => index > 0.75 * length));
      const brightness = await measureDeepestQuarter();
      expect(brightness).toSatisfy((level) => level > 40 && level < 160);

      await demo.dragElement('#bmode ~ .cyst', 0, -1.5 * pixelsPerMm);
      await demo.setControls({ 'cyst-radius': 4 });
      await demo.waitForStatus('done', 'live-status');
      expect(Math.abs((await measureDeepestQuarter()) - brightness)).toBeLessThan(2);
      await demo.dragElement('.focus', 0, -2 * pixelsPerMm);
      expect(await Promise.all(['focus', 'cyst-x', 'cyst-z'].map(getValue))).toEqual(['9', '3', '6.5']);
      await demo.waitForStatus('done', 'live-status');
      await expectInViewport('#live-status');
    });
  });
}

describeInBrowser('the page', VIEWPORTS.desktop, () => {
  test('the simulator agrees with Node, and has a scale in millimetres', async () => {
    await page.press('#scan-tab', 'ArrowRight');
    await demo.setControls({ 'cyst-x': 3, 'cyst-z': 6.5, 'cyst-radius': 4, focus: 9 });
    await demo.waitForStatus('done', 'live-status');
    const [{ image }] = await simulateInNode(9, { xMm: 3, zMm: 6.5, radiusMm: 4 });
    const bmode = await demo.readCanvas('bmode');
    expectClose(bmode, image.data);
    using despeckler = await createDespeckler(fullDevice, { width: image.width, height: image.height });
    expectClose(await demo.readCanvas('clean'), await despeckler.run(bmode));

    const picture = await page.locator('#bmode').boundingBox();
    const tick = await page.locator('#bmode ~ .tick:text("15 mm")').boundingBox();
    expect(2 + (17.5 * (tick.y + tick.height / 2 - picture.y)) / picture.height).toBeCloseTo(15, 1);
    expect(await demo.listAccessibilityViolations()).toEqual([]);
    await page.goBack();
    await demo.waitForSelector('#scan:not([hidden])');
  });

  test('works by keyboard alone, with one zoom for both halves and a residual', async () => {
    await demo.selectMedian();
    const [chooser] = await Promise.all([page.waitForEvent('filechooser'), page.press('#open', 'Enter')]);
    await chooser.setFiles({ name: '<i>cine.DCM', mimeType: 'application/dicom', buffer: cineFile });
    await demo.waitForSelector('#scans li + li');
    expect(await demo.waitForStatus()).toMatch(/^<i>cine.DCM · 48 × 40, 3 frames/);
    const focusedControls = [];
    await page.focus('#comparison');
    for (let index = 0; index < 13; index++) {
      await page.keyboard.press('Tab');
      focusedControls.push(await page.evaluate(() => document.activeElement.id || document.activeElement.localName));
    }
    expect(focusedControls.join(' ')).toBe(
      'divider play frame open button button button modality method blend download result zoom',
    );

    await page.keyboard.press('End');
    const readBoxes = () =>
      Promise.all(['comparison', 'before', 'after'].map((id) => page.locator(`#${id}`).boundingBox()));
    const [picture, centred] = await readBoxes();
    await page.press('#comparison', 'ArrowRight');
    const [, before, after] = await readBoxes();
    expect(after).toEqual(before);
    expect(before.width / picture.width).toBeCloseTo(8);
    expect((centred.x - before.x) / picture.width).toBeCloseTo(0.1);
    await page.press('#divider', 'Home');
    expect(await page.$eval('.half.right', (half) => getComputedStyle(half).clipPath)).toBe('inset(0px 0px 0px 0%)');
    expect(await page.isVisible('#before-label')).toBe(false);
    expect(await page.$eval('figcaption', (caption) => caption.getBoundingClientRect().bottom)).toBeLessThanOrEqual(
      picture.y,
    );

    await page.press('#play', 'Space');
    await page.waitForFunction(() => document.getElementById('frame').value !== '1');
    await page.press('#play', 'Space');
    await page.press('#frame', 'End');
    await demo.waitForStatus();
    const [input, output] = [await demo.readCanvas('before'), await demo.readCanvas('after')];
    expect(input).toEqual(cropSample(2));
    await page.press('#result', 'ArrowRight');
    await demo.waitForStatus();
    const residual = new Uint8ClampedArray(input).map((level, index) => 128 + level - output[index]);
    expect(computeMaxDifference(await demo.readCanvas('after'), residual)).toBe(0);
    await demo.dropFiles(TEXT_FILE);
    expect(await demo.listAccessibilityViolations()).toEqual([]);
  });

  test('opens several files of each format at once, and each download equals the screen', async () => {
    // Rayleigh quantiles of a uniformly distributed sequence.
    const envelope = new Float32Array(96 * 96).map((_, index) =>
      Math.sqrt(-Math.log(((index + 1) ** 2 * Math.SQRT2) % 1)),
    );
    const files = {
      'envelope.npy': await encodeFrames([envelope], 'npy', { sampleType: 'float32', width: 96, height: 96 }),
    };
    for (const format of ['jpeg', 'png', 'tiff', 'nifti', 'nrrd', 'metaimage', 'dicom'])
      files[format] = await encodeFrames(cropFrames(1), format);
    await openWithMedian({ 'a.bmp': Buffer.from(`BM${'\0'.repeat(12)}(\0\0\0`), ...files });
    expect(await demo.getText('#alert p')).toMatch(/^a.bmp: .*cannot be read in a browser/);
    await demo.setControls({ blend: 55 });
    await demo.waitForSelector('#scans:not(:has(li:not([data-state=idle])))');

    const downloads = [];
    const collectDownload = (download) => downloads.push(download);
    page.on('download', collectDownload);
    await page.press('#download-all', 'Enter');
    await expect.poll(() => downloads.length, { timeout: 150_000 }).toBe(8);
    page.off('download', collectDownload);
    for (const [name, file] of Object.entries(files)) {
      await demo.selectScan(name);
      await demo.waitForStatus();
      const stack = await openStack(bytesSource(file));
      const { value: scale } = await readGreyFrames(stack).next();
      expect(scale.intensity).toBe(name === 'envelope.npy' ? 'linear' : 'log');
      const download = downloads.find((entry) => entry.suggestedFilename().startsWith(`${name.split('.')[0]}-`));
      const saved = await decodeStack(readFileSync(await download.path()));
      expect(saved.format).toBe(name === 'jpeg' ? 'png' : stack.format);
      const screen = await demo.readCanvas('after');
      for (const [samples] of [saved.frames, await despeckleInNode(file, { method: 'median', blend: 0.55 })])
        expectClose(displayOf({ ...scale, samples }, stack.info).data, screen, name);
    }
  });

  test('each method in the menu agrees with Node', async () => {
    await openWithMedian({ 'still.png': stillFile });
    const methods = await page.$$eval('#method option', (options) => options.map(({ value }) => value));
    expect(methods).not.toContain('lookup');
    for (const method of methods) {
      await demo.setControls({ method });
      await demo.waitForStatus();
      const [expected] = await despeckleInNode(stillFile, { method: substitutes.CHEAP_METHODS[method] ?? method });
      expectClose(await demo.readCanvas('after'), expected, method);
    }
  });

  test.for([
    ['JPEG-LS', 80, '-c:v jpegls'],
    ['JPEG 2000', 90, '-c:v jpeg2000 -format j2k -pred dwt53'],
  ])('decodes a DICOM file in %s', async ([codec, syntaxSuffix, encoderOptions], context) => {
    const codestream = encodeWithFfmpeg(context, codec, 1, `${encoderOptions} -f rawvideo`);
    await openWithMedian({ 'scan.dcm': createCompressedDicom([codestream], syntaxSuffix) });
    expectClose(await demo.readCanvas('before'), cropSample());
  });

  test('a video is decoded, and its download opens in pydicom with every frame', async (context) => {
    const video = encodeWithFfmpeg(
      context,
      'cine.mp4',
      4,
      '-c:v libvpx-vp9 -lossless 1 -pix_fmt yuv420p -movflags faststart',
    );
    await openWithMedian({
      'cine.MP4': video,
      'truncated.mp4': video.subarray(0, -100),
      'text.avi': TEXT_FILE['notes.txt'],
      'cine.gif': encodeWithFfmpeg(context, 'cine.gif', 2, '-f gif'),
    });
    expect(await demo.getText('#alert p')).toMatch(
      /^text.avi: .*use the command line\ncine.gif: .*only the command line/,
    );
    expect(await demo.waitForStatus()).not.toContain('Warning');

    const screens = [];
    for (const [index, expected] of cropFrames(4).entries()) {
      await demo.setControls({ frame: index + 1 });
      expectClose(await demo.readCanvas('before'), expected);
      screens.push(await demo.readCanvas('after', 3));
    }
    const { name, path } = await demo.captureDownload();
    expect(name).toBe('cine-despeckled-ultrasound-median.dcm');
    const [frameTimeMs, frames] = runPython(
      context,
      'file = pydicom.dcmread(params)\nprint(json.dumps([float(file.FrameTime), [frame.ravel().tolist() for frame in file.pixel_array]]))',
      path,
    );
    expect(frameTimeMs).toBeCloseTo(50);
    expectFramesClose(frames, screens);
    await demo.selectScan('truncated.mp4');
    expect(await demo.waitForStatus()).toMatch(/3 frames.*Warning: the frames end at 0.15 s of 0.20 s/s);
  });

  test('after a device loss, a finished result downloads, and a failed job succeeds on retry', async () => {
    await repeatAtEachSize(page, async () => {
      await openWithMedian({ 'still.png': stillFile });
      const screen = await demo.readCanvas('after');
      await startGatedJob('readback', () => demo.dropFiles({ 'cine.dcm': cineFile }));
      await demo.loseDevice();
      await demo.openGates();
      expect(await demo.waitForStatus('failed')).toMatch(/^cine.dcm: the GPU device was lost/);
      expect(await demo.waitForStatus('failed', 'alert')).toMatch(/^The graphics device was lost/);
      expect(await page.textContent('#live-status')).toMatch(/device was lost.*Try again/);
      expect(await demo.getText('main')).not.toContain('need WebGPU');
      await demo.selectScan('still.png');
      expectClose((await decodeStack((await demo.captureDownload()).bytes)).frames[0], screen);
      await demo.selectScan('cine.dcm');
      await expectInViewport('#scan-status button');
      await page.click('#scan-status button');
      expect(await demo.waitForStatus()).toContain('Despeckled in');
      await demo.resetState();
    });
  });

  test('requests only its own files, and its policy blocks a connection even to its origin', async () => {
    const isOwnFile = (request) => /^GET (assets\/[\w.-]+)?$/.test(request.replace(pageUrl, ''));
    expect(demo.requests.filter((request) => !isOwnFile(request))).toEqual([]);
    const postScan = () => fetch(location.href, { method: 'POST', body: 'scan' }).then(() => 'sent', String);
    expect(await page.evaluate(postScan)).toMatch(/Failed to fetch/);
    await expect.poll(() => demo.errors.length, { timeout: 150_000 }).toBe(2);
    expect(demo.errors.splice(0).join()).toMatch(/connect-src 'none'/);
  });

  test.each([
    [
      'navigator.gpu is missing',
      () => delete Navigator.prototype.gpu,
      '#no-webgpu',
      /does not offer WebGPU.*npx speckless/s,
    ],
    [
      'there is no adapter',
      () => Object.assign(navigator.gpu, { requestAdapter: async () => null }),
      '#no-webgpu',
      /found no graphics adapter.*npx speckless/s,
    ],
    [
      'the start throws',
      () => Object.assign(HTMLImageElement.prototype, { decode: () => Promise.reject(new Error('test failure')) }),
      '#alert',
      /^The page could not start: test failure/,
    ],
  ])('shows a still picture and the cause if %s', async (_, initScript, selector, message) => {
    const failed = await openDemoPage(browser, `${pageUrl}#simulator`, VIEWPORTS.desktop, initScript);
    onTestFinished(() => failed.page.close());
    await failed.waitUntilStarted();
    if (selector === '#no-webgpu') {
      expect(await failed.waitForStatus('failed', 'live-status')).toContain('WebGPU');
      await failed.dropFiles({ 'still.png': stillFile });
      expect(await failed.waitForStatus('failed', 'alert')).toContain('without WebGPU');
      await failed.page.click('#alert button');
    }
    expect(await failed.getText(selector)).toMatch(message);
    expect(await failed.page.isVisible('#open')).toBe(false);
    expect(await failed.page.$$eval('#comparison img', (images) => images.map((image) => image.naturalWidth))).toEqual([
      480, 480,
    ]);
    await repeatAtEachSize(failed.page, async () => {
      for (const visible of ['#comparison', `${selector} > :first-child`]) await expectInViewport(visible, failed);
    });
  });
});
