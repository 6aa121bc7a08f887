import crc32 from 'crc-32';
import { computeViewCentre } from '../beamform/scan.ts';
import { resolveImaging } from '../beamform/settings.ts';
import { getBitDepth } from '../data/image.ts';
import { convertToGrey } from '../eval/metrics.ts';
import { type AxisPair, measurePointWidthPx } from '../eval/widths.ts';
import { type Network, takesTable } from '../nn/network.ts';
import type { Setup } from '../sim/setup/schema.ts';
import { planTransmits } from '../sim/setup/sequence.ts';
import { createSimulator, type Simulator } from '../sim/simulator.ts';
import { createCropSource, createTrainingScene, type TrainingScene } from '../train/crop-source.ts';
import type { PairSet, PairSource } from '../train/pairs.ts';
import { createSampleSource } from '../train/sample-source.ts';
import type { SampleSets } from '../train/samples.ts';
import { viewBytes } from '../util/bytes.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { ceilDiv, clamp, createArray } from '../util/math.ts';
import { formatDatasetFileName, openDataset } from './dataset.ts';
import { haveEqualSamples, type NamedImage, type NamedScene } from './scene-checks.ts';
import { findScenes, readScene } from './scenes.ts';
import type { Store } from './store.ts';

/** A source of training pairs. `description` identifies it in the recipe's `data` key. */
export interface TrainingData {
  source: PairSource;
  description: string;
  /** Speckle puts a floor under the loss, but other data may have none. */
  canReachZeroLoss?: boolean;
}

const MAX_HOST_BYTES = 8 * 2 ** 30;
/** Scenes that are read at once, so that their files decode on several threads. */
const CONCURRENT_SCENE_COUNT = 4;
/** The fraction of the scenes that is held out for validation. */
const VALIDATION_FRACTION = 0.1;
const formatChecksum = (checksum: number) => (checksum >>> 0).toString(16).padStart(8, '0');

async function readScenes(store: Store, directory: string, align: boolean): Promise<NamedScene[]> {
  let bytes = 0;
  return mapConcurrently(await findScenes(store, directory), CONCURRENT_SCENE_COUNT, async (files) => {
    const scene = await readScene(store, directory, files, align);
    bytes += scene.instances.reduce((sum, { data }) => sum + data.byteLength, 0);
    if (bytes > MAX_HOST_BYTES) throw new Error(`${directory}: the decoded images exceed the limit of 8 GiB`);
    return scene;
  });
}

const listScans = <Scan>({ instances, reference }: { instances: Scan[]; reference?: Scan }) =>
  reference ? [...instances, reference] : instances;

/**
 * Throws if a validation image equals a training image, which would bias the validation loss. Constant images, as of an
 * anechoic phantom, are exempt.
 */
function checkDisjoint(training: NamedScene[], validation: NamedScene[]): void {
  const computeChecksum = ({ data }: NamedImage) => crc32.buf(viewBytes(data));
  const validationByChecksum = Map.groupBy(validation.flatMap(listScans), computeChecksum);
  for (const image of training.flatMap(listScans)) {
    const copy = validationByChecksum
      .get(computeChecksum(image))
      ?.find(({ data }) => haveEqualSamples(data, image.data));
    if (copy && image.data.some((sample) => sample !== image.data[0]))
      throw new Error(
        `${copy.name}: the image is held out for validation, but is identical to ${image.name}; remove one`,
      );
  }
}

/** Creates training data from `inputScenes`. Without `validation`, their last tenth is held out. */
export function createSceneData(inputScenes: NamedScene[], validation?: NamedScene[]): TrainingData {
  const allScenes = [...inputScenes, ...(validation ?? [])];
  const firstInstances = allScenes.map(({ instances }) => instances[0] as NamedImage);
  const trainingCount = validation
    ? inputScenes.length
    : inputScenes.length - Math.ceil(VALIDATION_FRACTION * inputScenes.length);
  if (trainingCount === 0) {
    throw new Error(
      `${firstInstances[0]?.name}: the image belongs to the only scene; training needs at least 2 scenes, as one is held out for validation`,
    );
  }
  checkDisjoint(allScenes.slice(0, trainingCount), allScenes.slice(trainingCount));
  const bitDepth = allScenes.flatMap(listScans).some(({ data }) => getBitDepth(data) === 16) ? 16 : 8;
  const scenes = allScenes.map((scene) => createTrainingScene(scene, bitDepth));
  const sets = { training: scenes.slice(0, trainingCount), validation: scenes.slice(trainingCount) };
  const sizes = firstInstances.map(({ name, width, height }) => ({ name, width, height }));
  const checksum = scenes.flatMap(listScans).reduce((sum, samples) => crc32.buf(viewBytes(samples), sum), 0);
  return {
    source: createCropSource({ bitDepth, sizes, getScenes: (set) => sets[set] }),
    description: `${scenes.length} scenes, checksum ${formatChecksum(checksum)}`,
  };
}

/** Creates training data from the caller's arrays. */
export function createSampleData(network: Network, sets: SampleSets): TrainingData {
  const samples = [...sets.training, ...sets.validation];
  const arrays = samples.flatMap(({ input, target, interfaces }) => [input, target, interfaces ?? []].flat());
  const checksum = arrays.reduce((sum, { data }) => crc32.buf(viewBytes(data), sum), 0);
  return {
    source: createSampleSource(network, sets),
    description: `${takesTable(network) ? 'a table' : `${samples.length} samples`}, checksum ${formatChecksum(checksum)}`,
    canReachZeroLoss: true,
  };
}

export const loadDirectoryData = async (
  store: Store,
  directory: string,
  { validationDirectory, align = false }: { validationDirectory?: string; align?: boolean } = {},
) =>
  createSceneData(
    await readScenes(store, directory, align),
    validationDirectory ? await readScenes(store, validationDirectory, align) : undefined,
  );

export const describeSetupData = (setup: Setup, phantoms: number) =>
  `${phantoms} simulated phantoms, setup checksum ${formatChecksum(crc32.str(JSON.stringify(setup)))}`;

interface SimulatedDataOptions {
  store: Store;
  /** Images are kept here as a dataset, so that a resumed run need not simulate them again. */
  directory: string;
  phantoms: number;
  instances?: number;
  seed: number;
  steps: number;
  /** Replaces a dataset with other settings in `directory`, instead of refusing it. */
  replace?: boolean;
  signal?: AbortSignal;
}

/**
 * Creates a source that simulates phantoms on demand. Its training pool grows linearly over the first half of `steps`.
 */
export function createSimulatedSource(
  simulator: Simulator,
  { steps, instances = 2, ...job }: SimulatedDataOptions,
): PairSource {
  const { store, directory, phantoms } = job;
  const validationCount = Math.min(Math.ceil(VALIDATION_FRACTION * phantoms), 10, phantoms - 1);
  const scenes: TrainingScene[] = [];
  let dataset: Awaited<ReturnType<typeof openDataset>> | undefined;
  const getPoolEnd = (set: PairSet, batchIndex: number) =>
    set === 'validation'
      ? validationCount
      : validationCount +
        clamp(ceilDiv(2 * (phantoms - validationCount) * (batchIndex + 1), steps), 1, phantoms - validationCount);
  return createCropSource({
    bitDepth: 8,
    sizes: [{ ...simulator.view, name: "the setup's view" }],
    getScenes: (set, batchIndex) =>
      scenes.slice(set === 'validation' ? 0 : validationCount, getPoolEnd(set, batchIndex)),
    async prepare(set, batchIndex) {
      const end = getPoolEnd(set, batchIndex);
      if (scenes.length >= end) return;
      dataset ??= await openDataset(simulator, { ...job, instances });
      for (let phantom = scenes.length; phantom < end; phantom++) {
        await dataset.completePhantom(phantom);
        const files = {
          instances: createArray(instances, (instance) => formatDatasetFileName(phantom, instance)),
          interfaces: formatDatasetFileName(phantom, 'interfaces'),
          isSimulated: true,
        };
        scenes.push(createTrainingScene(await readScene(store, directory, files), 8));
      }
    },
  });
}

/**
 * Returns the blur sigmas of the interface loss, in pixels: half the -6 dB widths of a point target that is simulated
 * at the centre of the view.
 */
export async function measurePointSpread(device: GPUDevice, setup: Setup): Promise<AxisPair> {
  const { view } = resolveImaging(planTransmits(setup).acquisition, setup.imaging, setup.receive.depthMm);
  const [x, z] = computeViewCentre(view);
  const dynamicRangeDb = 20;
  using simulator = await createSimulator(device, {
    ...setup,
    receive: { ...setup.receive, noiseDb: undefined },
    imaging: { ...setup.imaging, dynamicRangeDb, compression: 'clipped' },
  });
  const { image } = await simulator.bmode(Float32Array.of(x, 0, z, 1));
  const { lateral, axial } = measurePointWidthPx(convertToGrey(image), dynamicRangeDb);
  if (Number.isNaN(lateral + axial)) throw new Error("a point is wider than this setup's view");
  const computeSigma = (widthPx: number) => Number(clamp(widthPx / 2, 0.1, 15).toFixed(2));
  return { axial: computeSigma(axial), lateral: computeSigma(lateral) };
}
