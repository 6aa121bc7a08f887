// Burned-in text reaches neither a redacted result, nor its saved mask, nor a preview.
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { findReportPixels } from '../../src/despeckle/redact.ts';
import { readImage } from '../../src/node/index.ts';
import { createWorkspace } from '../support/cli.js';
import { convertImage, filterImages } from '../support/despeckling.js';
import { fullDevice } from '../support/gpu.js';
import { convertToGrey, createImageStack, encodeStack, KINDS, makeScreen } from '../support/screens.js';

const screen = convertToGrey(makeScreen({ width: 400, height: 300, probe: 'linear' }));
const { width, height, kinds } = screen;

/** The indices of the box round the name that is drawn over the scan, with a margin of 3 pixels. */
const nameBox = (() => {
  const pixels = [...kinds.keys()].filter((index) => kinds[index] === KINDS.name);
  const isBetween = (getPosition) => {
    const [min, max] = [Math.min, Math.max].map((select) => select(...pixels.map(getPosition)));
    return (index) => getPosition(index) >= min - 3 && getPosition(index) <= max + 3;
  };
  return [...kinds.keys()]
    .filter(isBetween((index) => index % width))
    .filter(isBetween((index) => Math.floor(index / width)));
})();

function expectOnlyScan(data) {
  expect(new Set(nameBox.map((index) => data[index]))).toEqual(new Set([0]));
  const shownKinds = new Set(kinds.filter((_, index) => data[index] > 0));
  expect([shownKinds.has(KINDS.tissue), shownKinds.has(KINDS.text)]).toEqual([true, false]);
}

async function runCommand(...flags) {
  const { path, run } = createWorkspace();
  writeFileSync(path('in.png'), await encodeStack(createImageStack([screen]), 'png'));
  expect((await run(['despeckle', 'in.png', '-o', 'out.png', '--method', 'median', ...flags])).code).toBe(0);
  return (name) => readImage(path(name));
}

test('--redact blanks the name in the result and in the saved mask', async () => {
  const readOutput = await runCommand('--redact', '--save-mask', 'mask.png');
  for (const name of ['out.png', 'mask.png']) expectOnlyScan((await readOutput(name)).data);
});

test('--side-by-side shows only the scan with --mask none', async () => {
  const preview = await (await runCommand('--mask', 'none', '--side-by-side', 'preview.png'))('preview.png');
  expect(preview.height).toBe(height);
  for (const left of [0, preview.width - width]) {
    expectOnlyScan(
      screen.data.map((_, index) => preview.data[Math.floor(index / width) * preview.width + left + (index % width)]),
    );
  }
});

test.each([
  ['none', 'none'],
  ['a mask whose holes spell the name', kinds.map((kind) => kind === KINDS.tissue)],
])('redact blanks the name with the mask %s', async (_name, mask) => {
  expectOnlyScan((await filterImages([screen], { mask, redact: true })).output[0]);
});

test('redact blanks text whose value is an outlier', async () => {
  const isText = (index) => [KINDS.name, KINDS.text].includes(kinds[index]);
  const image = convertImage(screen, Uint16Array, (level, index) => (isText(index) ? 65_535 : 4 * level));
  expectOnlyScan((await filterImages([image], { redact: true })).output[0]);
});

test('findReportPixels flags only the scan', async () => {
  const input = { image: screen, scale: { range: [0, 255], intensity: 'log' } };
  expectOnlyScan(await findReportPixels(fullDevice, input, []));
});
