import CRC32 from 'crc-32';
import * as z from 'zod/mini';
import { addViewSpacing } from '../beamform/view-png.ts';
import type { Image } from '../data/image.ts';
import { checkFormatVersion, createIntegerSchema, decodeJson, validateSchema } from '../data/schema.ts';
import { type CodecRunner, inlineCodecRunner } from '../formats/images/codecs.ts';
import type { Simulator } from '../sim/simulator.ts';
import { simulateVisibleImage } from '../sim/visibility.ts';
import { viewBytes } from '../util/bytes.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { computeSum, createArray } from '../util/math.ts';
import { type DirectoryJob, findChangedKeys, MANIFEST_NAME, openOutputDirectory } from './output-directory.ts';
import { estimateSecondsLeft, type JobProgress } from './progress.ts';
import { isInShard, isSharded } from './shard.ts';
import { readDecoded, type Store } from './store.ts';

export interface DatasetJob extends DirectoryJob {
  phantoms: number;
  instances: number;
  seed: number;
  /** The simulator's echogenicity map, if it has one. The manifest records its checksum. */
  picture?: Image;
  /** Encodes the PNG files. If it runs jobs concurrently, they overlap the simulation of other phantoms. */
  codecs?: CodecRunner;
  signal?: AbortSignal;
  onProgress?(progress: JobProgress): void;
}

/** While one phantom is simulated, another is encoded and a third is written. */
const MAX_CONCURRENT_PHANTOMS = 3;

const DATASET_FILE = /^(\d{4,})-(\d+|interfaces)\.png$/;

export const formatDatasetFileName = (phantom: number, instance: number | 'interfaces') =>
  `${String(phantom).padStart(4, '0')}-${instance}.png`;

const FORMAT = 'speckless-dataset';
const FORMAT_VERSION = 1;

/** Returns undefined unless `directory` has a dataset manifest. */
export const readDatasetManifest = (store: Store, directory: string) =>
  readDecoded(store, `${directory}/${MANIFEST_NAME}`, decodeDatasetManifest);

const SIZE_SCHEMA = z.object({ phantoms: createIntegerSchema(1, 2 ** 32), instances: createIntegerSchema(1, 2 ** 32) });
type DatasetSize = z.output<typeof SIZE_SCHEMA>;

function parseDatasetManifest(manifest: Record<string, unknown>) {
  if (manifest?.format !== FORMAT) return undefined;
  checkFormatVersion(manifest, FORMAT_VERSION, 'dataset');
  return { ...manifest, ...validateSchema(SIZE_SCHEMA, manifest), outdated: undefined, hashes: undefined };
}

export function decodeDatasetManifest(bytes: Uint8Array): DatasetSize | undefined {
  const json = decodeJson(bytes);
  const manifest = parseDatasetManifest(json);
  if (manifest && json.outdated)
    throw new Error("some images are still an earlier dataset's; rerun simulate to finish replacing them");
  return manifest && { phantoms: manifest.phantoms, instances: manifest.instances };
}

/** Whether a dataset of this size has a file called `name`. */
function isDatasetFile(name: string, { phantoms, instances }: DatasetSize): boolean {
  const [, phantom, part] = DATASET_FILE.exec(name) ?? [];
  const instance = part === 'interfaces' ? part : Number(part);
  return (
    Number(phantom) < phantoms &&
    (instance === 'interfaces' || instance < instances) &&
    name === formatDatasetFileName(Number(phantom), instance)
  );
}

/** Opens the output directory of a dataset. `fileNames` are the directory's entries. */
function openDatasetDirectory({ setup, view }: Simulator, job: DatasetJob, fileNames: string[]) {
  const { phantoms, instances, seed, picture } = job;
  const manifest = {
    format: FORMAT,
    formatVersion: FORMAT_VERSION,
    phantoms,
    instances,
    seed,
    pictureChecksum: picture && CRC32.buf(viewBytes(picture.data)) >>> 0,
    view,
    setup,
  };
  return openOutputDirectory(job, {
    contentsLabel: 'a dataset',
    parseManifest: parseDatasetManifest,
    findChangedSettings: (previous) => findChangedKeys(previous, manifest),
    createManifest: () => manifest,
    results: {
      // In lower case, so that a case-insensitive file system's 0000-0.PNG is found too.
      listNames: () => fileNames.map((name) => name.toLowerCase()).filter((name) => DATASET_FILE.test(name)),
      *listRequiredNames() {
        for (let phantom = 0; phantom < phantoms; phantom++) {
          for (let instance = 0; instance < instances; instance++) yield formatDatasetFileName(phantom, instance);
          yield formatDatasetFileName(phantom, 'interfaces');
        }
      },
      getRole: (name) => (isDatasetFile(name, job) ? 'required' : undefined),
      getState: (name, previous) => (isDatasetFile(name, previous) ? 'finished' : undefined),
      removesObsolete: true,
    },
  });
}

/** Opens a dataset for writing. `completePhantom` then simulates its phantoms on demand. */
export async function openDataset(simulator: Simulator, job: DatasetJob) {
  const { store, directory, seed, signal, codecs = inlineCodecRunner } = job;
  const fileNames = await store.list(directory);
  const outputDirectory = await openDatasetDirectory(simulator, job, fileNames);
  const phantoms = createArray(job.phantoms, (phantom) => phantom).filter((phantom) => isInShard(phantom, job.shard));
  const instances = createArray(job.instances, (instance) => instance);
  const listMissingInstances = (phantom: number) =>
    instances.filter((instance) => !outputDirectory.isFinished(formatDatasetFileName(phantom, instance)));
  if (fileNames.some((name) => name.endsWith('.partial'))) {
    const shardNames = phantoms.flatMap((phantom) =>
      [...listMissingInstances(phantom), 'interfaces' as const].map((part) => formatDatasetFileName(phantom, part)),
    );
    await store.removeStaleTemporaryFiles?.(
      directory,
      isSharded(job.shard) ? shardNames : [...shardNames, MANIFEST_NAME],
    );
  }

  async function writeImage(name: string, image: Image): Promise<void> {
    const png = await codecs.run('encodePng', addViewSpacing(image, simulator.view));
    await outputDirectory.verifyOwnership();
    await outputDirectory.publish(name, (path) => store.write(path, png));
  }
  const incompletePhantoms = new Set(phantoms);
  /**
   * Simulates the missing images of `phantom`. Each depends only on the setup, the seed, and its phantom and instance
   * indices. `onProgress` receives a fractional image count.
   */
  async function completePhantom(phantom: number, onProgress?: (images: number) => void): Promise<void> {
    const mapName = formatDatasetFileName(phantom, 'interfaces');
    for (const [done, instance] of listMissingInstances(phantom).entries()) {
      signal?.throwIfAborted();
      const id = { seed, phantom, instance };
      const scatterers = await simulator.phantom(id);
      const runOptions = {
        ...id,
        whiteAmplitude: simulator.setup.phantom.whiteAmplitude,
        signal,
        onProgress: (fraction: number) => onProgress?.(done + Math.min(fraction, 0.999)),
      };
      // Only phantom 0 is checked for visible echoes. A later random phantom may be empty, which is no error.
      const image =
        phantom === 0
          ? await simulateVisibleImage(simulator, scatterers, runOptions)
          : (await simulator.bmode(scatterers, runOptions)).image;
      await writeImage(formatDatasetFileName(phantom, instance), image);
      onProgress?.(done + 1);
    }
    // The map is written last, so that a setup that fails to simulate replaces no file.
    if (!outputDirectory.isFinished(mapName)) await writeImage(mapName, await simulator.interfaces({ seed, phantom }));
    if (incompletePhantoms.delete(phantom) && incompletePhantoms.size === 0) await outputDirectory.close();
  }
  return { phantoms, listMissingInstances, completePhantom };
}

/** Simulates this shard's missing images. */
export async function simulateDataset(
  simulator: Simulator,
  job: DatasetJob,
): Promise<{ written: number; kept: number }> {
  const { phantoms, listMissingInstances, completePhantom } = await openDataset(simulator, job);
  const total = phantoms.length * job.instances;
  const kept = total - phantoms.reduce((sum, phantom) => sum + listMissingInstances(phantom).length, 0);

  const startMs = performance.now();
  let written = 0;
  const imageCountsInProgress = new Map<number, number>();
  const reportProgress = (phantom: number, images: number) => {
    imageCountsInProgress.set(phantom, images);
    const done = written + computeSum([...imageCountsInProgress.values()]);
    job.onProgress?.({
      done: kept + Math.floor(done),
      total,
      secondsLeft: estimateSecondsLeft(startMs, done, total - kept),
    });
  };
  async function simulatePhantom(phantom: number): Promise<void> {
    const { length } = listMissingInstances(phantom);
    await completePhantom(phantom, (images) => reportProgress(phantom, images));
    imageCountsInProgress.delete(phantom);
    written += length;
  }
  // The first phantom runs alone, so that a setup that fails to simulate writes nothing.
  if (phantoms[0] !== undefined) await simulatePhantom(phantoms[0]);
  const concurrency = Math.min(job.codecs?.concurrency ?? 1, MAX_CONCURRENT_PHANTOMS);
  await mapConcurrently(phantoms.slice(1), concurrency, simulatePhantom);
  return { written, kept };
}
