// It uses the shader variants of methods.test.js.
import { expect, test } from 'vitest';
import { renderBeamformerPage } from '../../src/eval/report/beamformers.ts';
import { compareBeamformers } from '../../src/index.ts';
import { beamformFrame, createAcquisition, createPointFrame, measureLateralWidthPx } from '../support/acoustics.js';
import { baselineDevice } from '../support/gpu.js';

const acquisition = createAcquisition({ sequence: { kind: 'plane', anglesDeg: [-2, 2] } });
/** Two points, of which the deeper one is 12 dB weaker, and so below the display's black. */
const frame = createPointFrame(acquisition, [
  [0, 7],
  [0, 8.4, 0.25],
]);
const imaging = { xMm: [-0.8, 0.8], zMm: [6.4, 9], pixelMm: 0.1, fNumber: 0, subarrayElements: 8, dynamicRangeDb: 10 };
const regions = { targetMm: [-0.1, 0.1, 8.3, 8.5], backgroundMm: [-0.1, 0.1, 6.9, 7.1] };

test('the report measures the width and contrast of every beamformer, and escapes the file name', async () => {
  const comparison = await compareBeamformers(baselineDevice, acquisition, frame, {
    imaging,
    ...regions,
    despeckleMethod: 'median',
  });
  const { beamformers } = comparison;
  expect(beamformers).toHaveLength(9);
  const { original, despeckled } = beamformers.find(({ name }) => name === 'delay-and-sum, rect window');
  const profile = { xMm: [-0.8, 0.8], zMm: [7, 7], pixelMm: 0.004, fNumber: 0, window: 'rect' };
  const { iq } = await beamformFrame(baselineDevice, { acquisition, frame }, profile);
  expect(original.lateralWidthMm).toBeCloseTo(0.004 * measureLateralWidthPx(iq), 1);
  expect(Math.abs(original.contrastDb + 12)).toBeLessThan(0.5);
  expect(despeckled.image.data).not.toEqual(original.image.data);
  // Coherence does not depend on amplitude.
  expect(Math.abs(beamformers.find(({ name }) => name.startsWith('short-lag')).original.contrastDb)).toBeLessThan(0.5);

  const page = renderBeamformerPage(comparison, '<b>.uff', 'adapter');
  expect(page.match(/data:image\/png/g)).toHaveLength(18);
  expect(page).toContain(`<td>${original.contrastDb.toFixed(1)}</td>`);
  expect(page).not.toMatch(/<b>|NaN</);
});

test.each([
  [{ targetMm: regions.targetMm }, 'targetMm and backgroundMm must be given together'],
  [{ pointMm: [5, 6, 7, 8] }, 'pointMm must cover at least 2 x 2 pixels of the view'],
])('the regions %j are refused', (options, message) =>
  expect(compareBeamformers(baselineDevice, acquisition, frame, { imaging, ...options })).rejects.toThrow(message),
);
