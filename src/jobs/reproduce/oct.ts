import { checkFormatVersion } from '../../data/schema.ts';
import { type EnsembleRun, renderEnsemblePage, summariseRuns } from '../../eval/report/ensemble.ts';
import { encodeModel } from '../../nn/model.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import { ENSEMBLE_RECIPE, trainEnsemble } from '../ensemble.ts';
import { findChangedKeys, openOutputDirectory } from '../output-directory.ts';
import type { Store } from '../store.ts';

export const OCT_RUN_COUNT = 30;
const RESULTS_FORMAT_VERSION = 1;

interface OctJob {
  store: Store;
  directory: string;
  runs: number;
  /** The seed of the first run. Run `i` uses `seed + i`. */
  seed: number;
  signal?: AbortSignal;
  onProgress?(fraction: number): void;
}

/** Trains the ensemble `job.runs` times, each on independent images, and compares it with its members. */
export async function reproduceOct(device: GPUDevice, job: OctJob) {
  const { store, directory, seed, signal, onProgress } = job;
  const runs: EnsembleRun[] = [];
  const { previous, saveManifest } = await openOutputDirectory(job, {
    manifestName: 'results.json',
    contentsLabel: 'a reproduction',
    parseManifest(json) {
      if (json.paper !== 'oct') return undefined;
      checkFormatVersion(json, RESULTS_FORMAT_VERSION, 'results');
      return { seed: json.seed, runs: json.runs as EnsembleRun[] };
    },
    findChangedSettings: (stored) => findChangedKeys({ seed: stored.seed }, { seed }),
    createManifest: () => ({ paper: 'oct', formatVersion: RESULTS_FORMAT_VERSION, seed, runs }),
  });
  runs.push(...(previous?.runs ?? []));
  await saveManifest();
  while (runs.length < job.runs) {
    signal?.throwIfAborted();
    onProgress?.(runs.length / job.runs);
    const recipe = { ...ENSEMBLE_RECIPE, seed: (seed + runs.length) % 2 ** 32 };
    const { ensemble, testErrors } = await trainEnsemble(device, recipe);
    if (runs.length === 0) await store.write(`${directory}/ensemble.safetensors`, encodeModel(ensemble));
    runs.push(testErrors);
    await saveManifest();
  }
  const [reportedRuns, reportPath] = [runs.slice(0, job.runs), `${directory}/report.html`];
  await store.write(reportPath, renderEnsemblePage(reportedRuns, readCapabilities(device).name));
  return { report: reportPath, ...summariseRuns(reportedRuns) };
}
