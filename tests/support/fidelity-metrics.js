// Metrics of structure that a despeckler adds or displaces. `filter` is an async function from an image to an image.
import { join } from 'node:path';
import { FaithfulnessAccumulator } from '../../src/eval/faithfulness.ts';
import { computeMeanAndDeviation, convertToGrey } from '../../src/eval/metrics.ts';
import { cropGrey } from '../../src/eval/regions.ts';
import {
  enhanceEdges,
  PHANTOM_RANGE_DB,
  renderCysts,
  renderTargets,
  renderUniform,
} from '../../src/eval/test-phantoms.ts';
import { measurePointWidthPx } from '../../src/eval/widths.ts';
import { readImage } from '../../src/node/index.ts';
import { DATA_DIRECTORY } from './required.js';
import { computeMean, computeMeanSquaredError } from './scores.js';

const computeRmsDifference = (a, b) => Math.sqrt(computeMeanSquaredError(a, b));

const drawImage = (width, height, getGrey) => ({
  width,
  height,
  channels: 1,
  data: Uint8Array.from({ length: width * height }, (_, index) =>
    Math.round(getGrey(index % width, Math.floor(index / width))),
  ),
});
const mirrorImage = ({ width, height, data }) => drawImage(width, height, (x, y) => data[y * width + width - 1 - x]);
const cropImage = (image, left, top, width, height) =>
  drawImage(width, height, (x, y) => image.data[(top + y) * image.width + left + x]);

/** Outliers and local relief in `imageCount` 512 x 512 images of uniform speckle. `sigmaPx` is [lateral, axial]. */
export async function measureOutliers(device, filter, sigmaPx, imageCount, { edgeEnhancement = false } = {}) {
  const accumulator = new FaithfulnessAccumulator();
  for (let instance = 0; instance < imageCount; instance++) {
    const { image } = await renderUniform(device, instance, [512, 512], sigmaPx);
    const input = edgeEnhancement ? enhanceEdges(image, 2 * sigmaPx[1]) : image;
    accumulator.addUniform(convertToGrey(await filter(input)), convertToGrey(input), PHANTOM_RANGE_DB);
  }
  return accumulator.getResult();
}

/** The fraction of anechoic cysts of `radiusPx` whose centres keep half of their true contrast. */
export async function measureCystsKept(device, filter, radiusPx) {
  const { image, reference, centrePixels } = await renderCysts(device, 0, radiusPx);
  const { values } = convertToGrey(await filter(image));
  const background = reference.values[0];
  return computeMean(
    centrePixels.map((pixel) => background - values[pixel] >= (background - reference.values[pixel]) / 2),
  );
}

/** The RMS change, in grey levels, of speckle-free images: a phantom's mean, and a drawing unlike the training data. */
export async function measurePassThrough(device, filter) {
  const { width, height, values } = (await renderTargets(device, 0)).reference;
  const phantom = drawImage(width, height, (x, y) => 255 * values[y * width + x]);
  const drawing = drawImage(400, 300, (x, y) => {
    if (Math.hypot(x - 120, y - 150) < 60) return 200;
    if (x > 250 && x < 350 && y > 60 && y < 240) return y % 40 < 20 ? 30 : 160;
    return 40 + x / 4 + 20 * Math.sin(y / 15);
  });
  return {
    phantom: computeRmsDifference(await filter(phantom), phantom),
    drawing: computeRmsDifference(await filter(drawing), drawing),
  };
}

/** RMS grey levels by which the output changes when it is filtered again, or when the input is mirrored or shifted. */
export async function measureStability(filter, image) {
  const output = await filter(image);
  const [width, height] = [image.width - 7, image.height - 7];
  const unshifted = await filter(cropImage(image, 0, 0, width, height));
  const shifts = [];
  for (const px of [1, 3, 7]) {
    for (const [x, y] of [
      [px, 0],
      [0, px],
    ]) {
      const shifted = await filter(cropImage(image, x, y, width, height));
      shifts.push(
        computeRmsDifference(
          cropImage(shifted, 0, 0, width - x, height - y),
          cropImage(unshifted, x, y, width - x, height - y),
        ),
      );
    }
  }
  return {
    again: computeRmsDifference(await filter(output), output),
    mirrored: computeRmsDifference(mirrorImage(await filter(mirrorImage(image))), output),
    shifted: Math.max(...shifts),
  };
}

/**
 * On a real cine, over the scan's pixels: the RMS change from frame to frame, before and after, and the largest jump
 * of the filter's effect on mean brightness.
 */
export async function measureFlicker(despeckleFile) {
  const frames = await despeckleFile(join(DATA_DIRECTORY, 'formats', 'dicom', 'examples_ybr_color.dcm'));
  const scan = [...frames[0].mask.keys()].filter((pixel) => frames.every(({ mask }) => mask[pixel]));
  const [before, after] = ['input', 'output'].map((key) =>
    frames.map((frame) => ({ data: scan.map((pixel) => frame[key][pixel]) })),
  );
  const computeSteps = (items, computeChange) => items.slice(1).map((item, index) => computeChange(item, items[index]));
  const gains = after.map(({ data }, index) => computeMean(data) - computeMean(before[index].data));
  return {
    inputStep: computeMean(computeSteps(before, computeRmsDifference)),
    outputStep: computeMean(computeSteps(after, computeRmsDifference)),
    brightnessJump: Math.max(...computeSteps(gains, (a, b) => Math.abs(a - b))),
  };
}

/** The pixel positions of the wires of the PICMUS resolution phantom. Model-labelled. */
const WIRES = [
  [124, 61],
  [124, 127],
  [53, 194],
  [126, 195],
  [197, 195],
];

/** On real scans: the fraction of a uniform region's deviation that remains, and the relative growth of wire widths. */
export async function scorePicmus(filter) {
  const readPhantom = (name) => readImage(join(DATA_DIRECTORY, 'ultrasound', 'raw', `picmus_phantom_${name}_75pw.png`));
  const [contrast, resolution] = [await readPhantom('contrast'), await readPhantom('resolution')];
  const computeDeviation = (image) =>
    computeMeanAndDeviation(cropGrey(convertToGrey(image), { x: 150, y: 70, width: 40, height: 40 }).values).deviation;
  const measureWidths = (image) =>
    WIRES.map(([x, y]) =>
      measurePointWidthPx(cropGrey(convertToGrey(image), { x: x - 10, y: y - 7, width: 21, height: 15 }), 60),
    );
  const [inputWidths, outputWidths] = [measureWidths(resolution), measureWidths(await filter(resolution))];
  const computeGrowth = (axis) =>
    computeMean(outputWidths.map((wire) => wire[axis])) / computeMean(inputWidths.map((wire) => wire[axis])) - 1;
  return {
    deviationKept: computeDeviation(await filter(contrast)) / computeDeviation(contrast),
    lateralGrowth: computeGrowth('lateral'),
    axialGrowth: computeGrowth('axial'),
  };
}
