import type { Image } from '../data/image.ts';
import type { Modality } from '../data/modality.ts';
import { formatCount } from '../data/schema.ts';
import { findReportPixels } from '../despeckle/redact.ts';
import { type Evaluation, INPUT } from '../eval/evaluation.ts';
import { FaithfulnessAccumulator } from '../eval/faithfulness.ts';
import { createInventionScorer } from '../eval/invention.ts';
import { compareImages, computeMeanImage, convertToGrey, type Grey } from '../eval/metrics.ts';
import { measureModel } from '../eval/model-comparison.ts';
import { computeHistogram, cropGrey, scoreRegion } from '../eval/regions.ts';
import {
  PHANTOM_RANGE_DB,
  PHANTOM_TARGETS,
  renderMottled,
  renderTargets,
  renderUniform,
} from '../eval/test-phantoms.ts';
import { InterfaceProfiles } from '../eval/widths.ts';
import type { MarkedRegion } from '../formats/regions.ts';
import { computeMean } from '../util/math.ts';
import {
  convertFullScaleToGrey,
  createMethodRunner,
  type EvaluatedMethod,
  getFullScale,
  type Panel,
} from './method-runner.ts';
import type { NamedImage } from './scene-checks.ts';
import { countFrames, normaliseImages, readStoredImages } from './scene-images.ts';
import { findScenes, readScene, readTargets } from './scenes.ts';
import type { Store } from './store.ts';

export interface EvaluationJob {
  store: Store;
  directory: string;
  evaluatedMethods: EvaluatedMethod[];
  /** Scores these rectangles of the directory's images. Without them, the directory must hold instances of scenes. */
  regions?: MarkedRegion[];
  /** The dynamic range of the images, used to measure point widths. */
  dynamicRangeDb?: number;
  modality?: Modality;
  /** Also measures faithfulness on test phantoms. */
  phantoms?: boolean;
  onProgress?(done: number, total: number): void;
}

export const REFERENCE = 'mean of the others';
/** Figures dominate a report's size, so only this many scenes get one. */
const MAX_FIGURE_SCENES = 3;

/** Invention may need a second instance to be filtered, so only this many scenes are measured. */
const MAX_INVENTION_SCENES = 8;

/** Blanks what may identify the patient: everything outside the scan area of `input`, and the text of every image. */
async function redactPanels(
  device: GPUDevice,
  panels: Panel[],
  input: Image,
  references: Image[],
  modality?: Modality,
): Promise<Panel[]> {
  const addScale = (image: Image) => ({ image, scale: getFullScale(image) });
  const shownPixels = await findReportPixels(device, addScale(input), references.map(addScale), modality);
  return panels.map(({ label, image }) => ({
    label,
    image: { ...image, values: image.values.map((value, pixel) => (shownPixels[pixel] ? value : 0)) },
  }));
}

/**
 * Returns the invention score (structure that `reference` lacks) of each of `outputs`, whose first element is the
 * input. `secondOutputs` are the outputs for another instance.
 */
function measureInvention(outputs: Panel[], reference: Grey, secondOutputs?: Panel[]): number[] {
  const scoreOutput = createInventionScorer((outputs[0] as Panel).image, reference);
  return outputs.map(({ image }, index) => scoreOutput(image, secondOutputs?.[index]?.image));
}

/** Adds each method's mean over `scores`, which has one result of `measureInvention` for each image. */
function addInventionRows(result: Evaluation, images: string, scores: number[][]): void {
  for (const [index, method] of result.methods.entries()) {
    const measured = scores.map((row) => row[index] as number).filter(Number.isFinite);
    if (measured.length > 0) result.invention.push({ images, method, invention: computeMean(measured) });
  }
}

const PHANTOM_INSTANCES = 2;

/** Returns one accumulator per method, each created on first use. */
function createAccumulators<Accumulator>(AccumulatorClass: new () => Accumulator) {
  const byMethod = new Map<string, Accumulator>();
  return { byMethod, get: (method: string) => byMethod.getOrInsertComputed(method, () => new AccumulatorClass()) };
}

const createFaithfulnessRows = (images: string, accumulators: Map<string, FaithfulnessAccumulator>) =>
  [...accumulators].map(([method, accumulator]) => ({ images, method, ...accumulator.getResult() }));

async function scorePhantoms(
  device: GPUDevice,
  { evaluatedMethods }: EvaluationJob,
  result: Evaluation,
): Promise<void> {
  const accumulators = createAccumulators(FaithfulnessAccumulator);
  using runner = createMethodRunner(device, evaluatedMethods, 3 * PHANTOM_INSTANCES);
  const inventionScores = new Map<string, number[][]>();
  for (let instance = 0; instance < PHANTOM_INSTANCES; instance++) {
    for (const [title, renderPhantom] of [
      ['Test phantom', renderTargets],
      ['Uniform speckle', renderUniform],
      ['Mottled speckle', renderMottled],
    ] as const) {
      const { image: input, reference } = await renderPhantom(device, instance);
      const outputs = await runner.applyMethods(input);
      for (const { label, image } of outputs) {
        if (renderPhantom === renderTargets) accumulators.get(label).addTargets(image, reference, PHANTOM_TARGETS);
        if (renderPhantom === renderUniform)
          accumulators.get(label).addUniform(image, convertFullScaleToGrey(input), PHANTOM_RANGE_DB);
      }
      inventionScores.getOrInsert(title.toLowerCase(), []).push(measureInvention(outputs, reference));
      if (instance === 0)
        result.figures.push({ title, panels: [...outputs, { label: 'mean of all instances', image: reference }] });
    }
  }
  result.faithfulness.push(...createFaithfulnessRows('test phantoms', accumulators.byMethod));
  for (const [images, scores] of inventionScores) addInventionRows(result, images, scores);
}

async function scoreScenes(
  device: GPUDevice,
  { store, directory, evaluatedMethods, modality, onProgress }: EvaluationJob,
  result: Evaluation,
): Promise<void> {
  const scenes = await findScenes(store, directory);
  // Validates all scenes before filtering any, as reading is far cheaper. Scene 0 is read first in the loop below.
  for (const files of scenes.slice(1))
    if (!files.isSimulated) await readScene(store, directory, files, modality === 'oct');

  const [profiles, accumulators] = [createAccumulators(InterfaceProfiles), createAccumulators(FaithfulnessAccumulator)];
  const inventionScores: number[][] = [];
  using runner = createMethodRunner(device, evaluatedMethods, scenes.length, modality);
  for (const [index, files] of scenes.entries()) {
    onProgress?.(index, scenes.length);
    const { instances, reference: average, interfaces } = await readScene(store, directory, files, modality === 'oct');
    const [input, ...others] = instances as [NamedImage, ...NamedImage[]];
    const file = files.instances.find((name) => input.name.startsWith(`${directory}/${name}`)) as string;
    const referenceSources = average ? [average] : others;
    const reference = computeMeanImage(referenceSources.map(convertFullScaleToGrey) as [Grey, ...Grey[]]);
    const outputs = await runner.applyMethods(input);
    result.images.push(
      ...outputs.map(({ label, image }) => ({ file, method: label, ...compareImages(image, reference) })),
    );
    if (index < MAX_INVENTION_SCENES) {
      const secondOutputs = others[0] && (await runner.applyMethods(others[0]));
      inventionScores.push(measureInvention(outputs, reference, secondOutputs));
    }

    const panels = [...outputs, { label: REFERENCE, image: reference }];
    if (index < MAX_FIGURE_SCENES)
      result.figures.push({
        title: file,
        panels: await redactPanels(device, panels, input, referenceSources, modality),
      });
    const targets = await readTargets(store, directory, files);
    if (targets) for (const { label, image } of outputs) accumulators.get(label).addTargets(image, reference, targets);
    if (!interfaces) continue;
    const map = convertToGrey(interfaces);
    for (const { label, image } of panels) profiles.get(label).add(image, map);
  }
  addInventionRows(result, 'scenes', inventionScores);
  result.faithfulness.push(...createFaithfulnessRows('listed targets', accumulators.byMethod));
  result.interfaces = [...profiles.byMethod]
    .map(([method, sums]) => ({ method, ...sums.getResult() }))
    .filter(({ lateral, axial }) => !Number.isNaN(lateral.profile[0]) && !Number.isNaN(axial.profile[0]));
}

function checkRegions(file: string, { width, height }: Image, regions: MarkedRegion[]): void {
  for (const [index, region] of regions.entries()) {
    if (region.x + region.width > width || region.y + region.height > height) {
      throw new Error(`${file}: the region ${region.name} lies outside its ${width} x ${height} pixels`);
    }
    if (regions.findIndex(({ name }) => name === region.name) < index)
      throw new Error(`${file}: two regions are named ${region.name}`);
  }
}

/** Reads the frame that `region` marks. The returned `file` names it in the results. */
async function readMarkedFrame({ store, directory, modality }: EvaluationJob, { file, frame }: MarkedRegion) {
  const path = `${directory}/${file}`;
  const frameCount = await countFrames(store, path);
  if (frame === undefined ? frameCount > 1 : frame >= frameCount) {
    throw new Error(
      `${path}: the file has ${formatCount(frameCount, 'frame')}, so its regions need a "frame" from 0 to ${frameCount - 1}`,
    );
  }
  const [input] = normaliseImages(await readStoredImages(store, path, frame ?? 0), modality);
  return { file: frameCount > 1 ? `${file}, frame ${frame}` : file, input: input as Image };
}

async function scoreRegions(device: GPUDevice, job: EvaluationJob, result: Evaluation): Promise<void> {
  const { regions: markedRegions = [], dynamicRangeDb = 60, onProgress } = job;
  const scans = [];
  for (const regions of Map.groupBy(markedRegions, ({ file, frame = 0 }) => `${frame} ${file}`).values()) {
    const { file, input } = await readMarkedFrame(
      job,
      regions.find(({ frame }) => frame === undefined) ?? (regions[0] as MarkedRegion),
    );
    checkRegions(file, input, regions);
    scans.push({ file, input, regions });
  }
  for (const [index, { file, input, regions }] of scans.entries()) {
    onProgress?.(index, scans.length);
    const background = regions.find(({ role }) => role === 'background');
    // As in the paper, SRAD estimates the speckle variance from the marked background region.
    const sradMethod = {
      name: 'srad' as const,
      region:
        background &&
        ([background.x, background.y, background.width, background.height] as [number, number, number, number]),
    };
    const evaluatedMethods = job.evaluatedMethods.map((evaluatedMethod) =>
      evaluatedMethod.method === 'srad' ? { ...evaluatedMethod, method: sradMethod } : evaluatedMethod,
    );
    using runner = createMethodRunner(device, evaluatedMethods, 1, job.modality);
    const panels = await runner.applyMethods(input);
    result.figures.push({ title: file, panels: await redactPanels(device, panels, input, [], job.modality), regions });
    for (const region of regions) {
      for (const { label, image } of panels) {
        const rowKey = { file, region: region.name, method: label };
        result.regions.push({ ...rowKey, ...scoreRegion(image, region, background, dynamicRangeDb) });
        result.histograms.push({ ...rowKey, fractions: computeHistogram(cropGrey(image, region)) });
      }
    }
  }
}

/** Scores every method on the scenes of `job.directory`, or on its marked regions. */
export async function evaluateMethods(device: GPUDevice, job: EvaluationJob): Promise<Evaluation> {
  const result: Evaluation = {
    methods: [INPUT, ...job.evaluatedMethods.map(({ name }) => name)],
    curves: job.evaluatedMethods.flatMap(({ name, curve }) => (curve?.length ? [{ method: name, points: curve }] : [])),
    models: job.evaluatedMethods.flatMap(({ name, model }) =>
      model ? [{ method: name, ...measureModel(model) }] : [],
    ),
    images: [],
    regions: [],
    histograms: [],
    interfaces: [],
    faithfulness: [],
    invention: [],
    figures: [],
  };
  await (job.regions ? scoreRegions : scoreScenes)(device, job, result);
  if (job.phantoms) await scorePhantoms(device, job, result);
  return result;
}
