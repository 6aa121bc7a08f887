import { getErrorMessage } from '../../data/schema.ts';
import { NotAnImageError } from '../../data/stack.ts';
import { createDespeckler } from '../../despeckle/despeckler.ts';
import { DespecklerPool, type PoolOptions } from '../../despeckle/pool.ts';
import { selectKernels } from '../../despeckle/stack.ts';
import { choosePath } from '../../kernels/nn/backend.ts';
import { OutOfMemoryError, ShaderCompileError } from '../../runtime/errors.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { computeSum } from '../../util/math.ts';
import { DirectoryConflictError, MANIFEST_NAME, openOutputDirectory } from '../output-directory.ts';
import { estimateSecondsLeft, type JobProgress } from '../progress.ts';
import { isInShard, isSharded, type Shard } from '../shard.ts';
import { joinPath } from '../store.ts';
import { type Batch, getStagingName, type ItemContext, type ItemJob, listCauses, processBatch } from './item.ts';
import type { Item, Listing } from './listing.ts';
import { findManifest, findManifestName, HIDDEN_MANIFEST_NAME, type Manifest } from './manifest.ts';
import { nameSavedMasks } from './mask-files.ts';
import { createReport, type DespeckleDirectoryResult, type FileDecision } from './report.ts';
import { createResultLayout } from './result-layout.ts';
import { createSeriesScaleResolver, findSeries, type Series } from './series.ts';

export interface DespeckleDirectoryJob extends ItemJob {
  listing: Listing;
  filter: PoolOptions & { kernels?: Manifest['kernels'] };
  /** Every setting that affects the results, except `kernels`. A resumed run must have equal settings. */
  settings: Manifest['settings'];
  /** Not called if every result is finished. It must return the same device each time. */
  getDevice(): Promise<GPUDevice>;
  shard?: Shard;
  replace?: boolean;
  /** Filters each run of numbered images as one stack. */
  findsSequences?: boolean;
  /** The directory that receives each result's mask. */
  maskDirectory?: string;
  onWarning?(input: string, warning: string): void;
  onProgress?(progress: JobProgress): void;
}

/**
 * Single-frame files saturate the codecs and the GPU only if several are processed concurrently. Files larger than
 * `maxBytes` are processed one at a time.
 */
const SMALL_FILES = { concurrency: 8, maxBytes: 4 << 20 };

const STAGING_NAME = /^\.speckless-[\w-]+\.partial$/;

const isDiskFull = (error: Error) => 'code' in error && ['ENOSPC', 'EDQUOT'].includes(error.code as string);

/**
 * Selects the convolution backend from the size of the full job, so that every shard and rerun selects the same one.
 * The pixel count is estimated as one pixel per input byte.
 */
async function chooseKernels({ files, directory, filter, listing, getDevice }: DespeckleDirectoryJob) {
  const requestedKernels = filter.kernels ?? (await findManifest(files, directory))?.kernels;
  if (requestedKernels) return requestedKernels;
  const device = await getDevice();
  const pixelCount = computeSum(listing.items.map(({ size, sourceFormat }) => (sourceFormat ? size : 0)));
  const { name: kernels } = choosePath(device, selectKernels(device, pixelCount, filter));
  try {
    if (kernels === 'matrix') (await createDespeckler(device, { ...filter, kernels, width: 64, height: 64 })).destroy();
    return kernels;
  } catch (error) {
    if (error instanceof ShaderCompileError) return 'portable';
    throw error;
  }
}

type Outputs = Pick<ItemContext, 'outputDirectory' | 'savedMasks'>;

const countBytes = (items: Item[]) => computeSum(items.map(({ size }) => size));

/** Groups the files of each sequence. Every other item is a batch of its own. */
function listBatches(items: Item[], seriesByItem: Map<Item, Series>): Batch[] {
  return items.flatMap((item) => {
    const series = seriesByItem.get(item);
    if (!series?.isSequence) return [[item]];
    return item === series.slices[0] ? [series.slices as Batch] : [];
  });
}

/** Appends each outcome to `decisions`, which has the kept results, and removes each batch that succeeds from `pendingBatches`. */
async function processBatches(
  job: DespeckleDirectoryJob,
  outputs: Outputs,
  { seriesByItem, kernels }: { seriesByItem: Map<Item, Series>; kernels: Manifest['kernels'] },
  pendingBatches: Set<Batch>,
  decisions: FileDecision[],
): Promise<void> {
  const device = await job.getDevice();
  let deviceError: Error | undefined;
  device.lost.then(({ message }) => {
    deviceError = new Error(`the GPU device was lost: ${message}`);
  });
  const queuedBatches = [...pendingBatches];
  const [startMs, totalBytes] = [performance.now(), countBytes(queuedBatches.flat())];
  const total = decisions.length + queuedBatches.flat().length;
  let doneBytes = 0;
  const reportProgress = () =>
    job.onProgress?.({
      done: decisions.length,
      total,
      secondsLeft: estimateSecondsLeft(startMs, doneBytes, totalBytes),
    });

  const pool = new DespecklerPool(device, { ...job.filter, kernels });
  const getSeriesScale = createSeriesScaleResolver(job.files, seriesByItem, job.frames, job.filter.modality);
  const context = { ...job, ...outputs, pool, getSeriesScale };
  function describePaths(item: Item, action: FileDecision['action']) {
    const { savedMasks } = outputs;
    if (action === 'omitted') return {};
    if (action === 'copied') return { output: joinPath(job.directory, item.name) };
    const savedMask = savedMasks && joinPath(savedMasks.directory, savedMasks.names.get(item) as string);
    return { output: joinPath(job.directory, item.output), mask: item.mask?.path, savedMask };
  }
  /** Batches that ran out of GPU memory, which other batches' despecklers may have held. They are retried one at a time. */
  const outOfMemoryBatches: Batch[] = [];
  async function runBatch(batch: Batch, isRetry = false): Promise<void> {
    job.frames.signal?.throwIfAborted();
    try {
      const result = await processBatch(context, batch);
      pendingBatches.delete(batch);
      for (const item of batch) decisions.push({ input: item.path, ...result, ...describePaths(item, result.action) });
      for (const warning of result.warnings) job.onWarning?.(batch[0].path, warning);
    } catch (error) {
      job.frames.signal?.throwIfAborted();
      if (deviceError) throw deviceError;
      const causes = listCauses(error);
      const conflictError = causes.find((cause) => cause instanceof DirectoryConflictError);
      if (conflictError || causes.some(isDiskFull)) throw conflictError ?? error;
      if (!isRetry && causes.some((cause) => cause instanceof OutOfMemoryError))
        return void outOfMemoryBatches.push(batch);
      const isSkipped = !batch[0].isExplicit && causes.some((cause) => cause instanceof NotAnImageError);
      for (const { path } of batch)
        decisions.push({ input: path, action: isSkipped ? 'skipped' : 'failed', reason: getErrorMessage(error) });
    }
    doneBytes += countBytes(batch);
    reportProgress();
  }
  try {
    reportProgress();
    const isSmall = (batch: Batch) => countBytes(batch) <= SMALL_FILES.maxBytes;
    await mapConcurrently(queuedBatches.filter(isSmall), SMALL_FILES.concurrency, runBatch);
    await mapConcurrently(
      queuedBatches.filter((batch) => !isSmall(batch)),
      1,
      runBatch,
    );
    for (const batch of outOfMemoryBatches) {
      pool.destroy();
      await runBatch(batch, true);
    }
  } finally {
    pool.destroy();
  }
}

/** A directory retains its manifest's name, unless a result needs that name. */
async function resolveManifestName(job: DespeckleDirectoryJob): Promise<string> {
  const { files, directory, listing, copiesOthers, dryRun } = job;
  const existingName = await findManifestName(files, directory);
  const hasClash = listing.items.some(({ output }) => output.toLowerCase() === MANIFEST_NAME);
  if (!existingName) return hasClash || copiesOthers ? HIDDEN_MANIFEST_NAME : MANIFEST_NAME;
  if (!hasClash || existingName === HIDDEN_MANIFEST_NAME) return existingName;
  const path = joinPath(directory, existingName);
  if (dryRun)
    throw new Error(`${path}: must be renamed to ${HIDDEN_MANIFEST_NAME}, which a run without --dry-run does`);
  await files.move(path, joinPath(directory, HIDDEN_MANIFEST_NAME), [path]);
  return HIDDEN_MANIFEST_NAME;
}

async function openOutputs(
  job: DespeckleDirectoryJob,
  seriesByItem: Map<Item, Series>,
  kernels: Manifest['kernels'],
): Promise<Outputs> {
  const { files, directory, maskDirectory, listing, settings } = job;
  const layout = createResultLayout(files, directory, listing.items, seriesByItem, { kernels, settings });
  const outputDirectory = await openOutputDirectory(
    { ...job, store: files },
    { ...layout, manifestName: await resolveManifestName(job) },
  );
  if (maskDirectory === undefined) return { outputDirectory };
  const names = nameSavedMasks(listing.items);
  const maskSettings = { kernels, settings: { ...settings, contents: 'masks' } };
  const maskLayout = createResultLayout(files, maskDirectory, listing.items, seriesByItem, maskSettings, names);
  const maskOutputDirectory = await openOutputDirectory({ ...job, directory: maskDirectory, store: files }, maskLayout);
  return { outputDirectory, savedMasks: { directory: maskDirectory, outputDirectory: maskOutputDirectory, names } };
}

/** Removes the staging directories that a killed run of this shard left. */
async function removeStaleStaging({ files, directory, maskDirectory, shard }: DespeckleDirectoryJob, batches: Batch[]) {
  const shardStagingNames = isSharded(shard) && new Set(batches.map(([{ output }]) => getStagingName(output)));
  for (const root of [directory, ...(maskDirectory === undefined ? [] : [maskDirectory])]) {
    for (const name of await files.list(root)) {
      if (shardStagingNames ? shardStagingNames.has(name) : STAGING_NAME.test(name))
        await files.removeDirectory(joinPath(root, name));
    }
  }
}

/** Returns the name of the item's finished result, or undefined if that or its mask is not finished. */
async function findFinishedName(
  { files, directory }: DespeckleDirectoryJob,
  { outputDirectory, savedMasks }: Outputs,
  item: Item,
) {
  const candidateName = item.parts.every(({ name }) => outputDirectory.isFinished(name)) ? item.name : undefined;
  const name = outputDirectory.isFinished(item.output) ? item.output : candidateName;
  const maskName = savedMasks?.names.get(item);
  if (name === undefined || maskName === undefined || savedMasks?.outputDirectory.isFinished(maskName)) return name;
  // A file that was copied has no mask.
  return (await files.hash(joinPath(directory, name))) === item.parts[0]?.hash ? name : undefined;
}

/** Despeckles this shard's unfinished items. An invalid file is recorded in `failures`, and the job continues. */
export async function despeckleDirectory(job: DespeckleDirectoryJob): Promise<DespeckleDirectoryResult> {
  const { files, directory, listing, shard, dryRun } = job;
  const kernels = await chooseKernels(job);
  const seriesByItem = await findSeries(files, listing.items, job.frames, job.findsSequences);
  const outputs = await openOutputs(job, seriesByItem, kernels);
  const shardBatches = listBatches(listing.items, seriesByItem).filter((_, index) => isInShard(index, shard));
  if (!dryRun) await removeStaleStaging(job, shardBatches);

  const [decisions, pendingBatches] = [[] as FileDecision[], new Set<Batch>()];
  for (const batch of shardBatches) {
    const names = await Array.fromAsync(batch, (item) => findFinishedName(job, outputs, item));
    if (names.includes(undefined)) pendingBatches.add(batch);
    else
      for (const [index, { path }] of batch.entries())
        decisions.push({ input: path, action: 'kept', output: joinPath(directory, names[index] as string) });
  }
  async function closeOutputs(): Promise<void> {
    if (dryRun) return;
    const unfinishedNames = [...pendingBatches].flat().map(({ output }) => output);
    await outputs.savedMasks?.outputDirectory.close(unfinishedNames);
    await outputs.outputDirectory.close(unfinishedNames);
  }
  try {
    if (pendingBatches.size > 0)
      await processBatches(job, outputs, { seriesByItem, kernels }, pendingBatches, decisions);
  } catch (error) {
    // The stored manifest is still valid if this fails, so the original error is reported.
    await closeOutputs().catch(() => {});
    throw error;
  }
  await closeOutputs();
  return createReport(listing, decisions, kernels);
}
