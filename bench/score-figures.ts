// The metrics that `npm run score` reports.
import { join } from 'node:path';
import { computeBrightness, type Image } from '../src/data/image.ts';
import { convertToGrey } from '../src/eval/metrics.ts';
import { renderMottled, renderUniform } from '../src/eval/test-phantoms.ts';
import {
  despeckleImage,
  despeckleStack,
  type FrameResult,
  type FrameSamples,
  type ImageOptions,
  openStackFile,
  readImage,
} from '../src/node/index.ts';
import {
  measureCystsKept,
  measureFlicker,
  measureOutliers,
  measurePassThrough,
  measureStability,
  scorePicmus,
} from '../tests/support/fidelity-metrics.js';
import { DATA_DIRECTORY } from '../tests/support/required.js';
import {
  computeErrorRatio,
  computeMeanInvention,
  scoreDuke,
  scoreFaithfulness,
  scoreScreenCines,
  scoreScreenStills,
} from '../tests/support/scores.js';
import { measureMovingLeaflet, measureOctVolumes, measureUnrelatedNeighbours } from './score-neighbours.ts';

export interface Goal {
  min?: number;
  max?: number;
}
type Metric = [name: string, value: number, goal?: Goal];
type ImageFilter = (image: Image) => Promise<Image>;

/** Yields the metrics of the method that `options` selects. */
export type MeasureModality = (
  device: GPUDevice,
  options: ImageOptions | undefined,
  flags: { quick?: boolean },
) => AsyncGenerator<Metric>;

/** As [lateral, axial]. */
const POINT_SPREAD_SIGMAS_PX = [
  [2, 1],
  [4.5, 1.5],
  [9, 3],
];
const INVENTION_IMAGE_COUNT = 2;
const CYST_RADII_PX = [5, 6, 7];

const prefixMetrics = (prefix: string, scores: Record<string, number>) =>
  Object.entries(scores).map(([key, value]): Metric => [`${prefix}: ${key}`, value]);

async function despeckleFile(device: GPUDevice, path: string, options: ImageOptions | undefined) {
  const reader = await openStackFile(path);
  const frames: Record<'input' | 'output' | 'mask', FrameSamples>[] = [];
  const onFrame = ({ input, output, mask }: FrameResult) =>
    void frames.push({
      input: input.samples.slice(),
      output: computeBrightness({ ...reader.info, data: output }).slice(),
      mask: mask.filtered.data.slice(),
    });
  await despeckleStack(device, reader, { async append() {}, async finish() {} }, { ...options, onFrame }).finally(
    reader.close,
  );
  return frames;
}

async function* measureReferenceImages(
  filter: ImageFilter,
  filterFile: (path: string) => ReturnType<typeof despeckleFile>,
): AsyncGenerator<Metric> {
  for (const [kind, score, goal] of [
    ['uniform', () => scoreScreenStills('uniform', filter), { max: 0.038 }],
    ['textured', () => scoreScreenStills('textured', filter), { max: 0.16 }],
    ['cine', () => scoreScreenCines(filterFile), { max: 0.125 }],
  ] as const) {
    const scores = await score();
    yield [`screens, ${kind}: errorRatio`, scores.errorRatio, goal];
    yield [`screens, ${kind}: invention`, scores.invention];
  }
  for (const [setup, max] of Object.entries({ focused7: 0.152, plane5: 0.083, plane10: 0.082, targets: 0.06 }))
    yield [`simulated, ${setup}: errorRatio`, await computeErrorRatio(setup, filter), { max }];
  const { wiresApart, lesionContrast } = await scoreFaithfulness(filter);
  yield ['simulated, targets: wiresApart', wiresApart, { min: 0.95 }];
  yield ['simulated, targets: lesionContrast', lesionContrast, { min: 0.85 }];
}

async function* measureGeneratedSpeckle(
  device: GPUDevice,
  filter: ImageFilter,
  imageCount: number,
): AsyncGenerator<Metric> {
  for (const sigmaPx of POINT_SPREAD_SIGMAS_PX) {
    for (const edgeEnhancement of [false, true]) {
      const { worstStrayDb, localRelief } = await measureOutliers(device, filter, sigmaPx, imageCount, {
        edgeEnhancement,
      });
      const prefix = `uniform, σ ${sigmaPx[1]} x ${sigmaPx[0]} px${edgeEnhancement ? ', enhanced' : ''}`;
      yield [`${prefix}: worstStrayDb`, worstStrayDb, { max: 3 }];
      yield [`${prefix}: localRelief`, localRelief, { max: 0.12 }];
    }
  }
  for (const radiusPx of CYST_RADII_PX)
    yield [`cysts, radius ${radiusPx} px: kept`, await measureCystsKept(device, filter, radiusPx)];
  for (const [name, renderPhantom] of Object.entries({ uniform: renderUniform, mottled: renderMottled })) {
    const triples = [];
    for (let instance = 0; instance < INVENTION_IMAGE_COUNT; instance++) {
      const { image, reference } = await renderPhantom(device, instance);
      triples.push({ input: convertToGrey(image), output: convertToGrey(await filter(image)), reference });
    }
    yield [`${name} phantom: invention`, computeMeanInvention(triples)];
  }
}

export const measureUltrasound: MeasureModality = async function* (device, options, { quick }) {
  const filter = (image: Image) => despeckleImage(device, image, options);
  const filterFile = (path: string) => despeckleFile(device, path, options);
  yield* measureReferenceImages(filter, filterFile);
  yield* measureGeneratedSpeckle(device, filter, quick ? 2 : 20);
  yield ['unrelated neighbours, RMS', await measureUnrelatedNeighbours(device, options), { max: 2 }];
  const { contrastRatio, ghostLevel } = await measureMovingLeaflet(device, options);
  yield ['moving leaflet: contrastRatio', contrastRatio, { min: 1 }];
  yield ['moving leaflet: ghostLevel', ghostLevel];
  if (quick) return;

  const filterUnmasked = (image: Image) => despeckleImage(device, image, { ...options, mask: 'none' });
  yield* prefixMetrics('no speckle, RMS', await measurePassThrough(device, filter));
  yield* prefixMetrics('no speckle or mask, RMS', await measurePassThrough(device, filterUnmasked));
  for (const name of ['simulated/focused7-0', 'simulated/plane5-0', 'ultrasound/raw/clarius_carotid_square']) {
    const image = await readImage(join(DATA_DIRECTORY, `${name}.png`));
    yield* prefixMetrics(`${name.split('/').at(-1)}, RMS`, await measureStability(filter, image));
  }
  yield* prefixMetrics('real cine', await measureFlicker(filterFile));
  yield* prefixMetrics('PICMUS', await scorePicmus(filter));
};

/** Without `options`, scores the unfiltered scans. */
export const measureOct: MeasureModality = async function* (device, options) {
  const { psnrDb, axialEdges, lateralEdges } = await scoreDuke((image: Image) =>
    options ? despeckleImage(device, image, { ...options, modality: 'oct' }) : image,
  );
  yield ['Duke: psnrDb', psnrDb, { min: 28.1 }];
  yield ['Duke: axialEdges', axialEdges, { min: 0.886 }];
  yield ['Duke: lateralEdges', lateralEdges, { min: 0.494 }];
  yield ['simulated volumes: errorRatio', options ? await measureOctVolumes(device, options) : 1, { max: 0.75 }];
};
