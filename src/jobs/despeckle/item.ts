// Processes one batch of a directory job: one input, or the files of one sequence. A scan is filtered; any other image is
// copied or omitted.
import CRC32 from 'crc-32';
import { getErrorMessage, runWithErrorContext } from '../../data/schema.ts';
import { type FrameSamples, NotAnImageError, type Stack, type StackInfo, type StackReader } from '../../data/stack.ts';
import { requireScan } from '../../despeckle/inspect.ts';
import { NotAScanError } from '../../despeckle/not-a-scan.ts';
import type { DespecklerPool } from '../../despeckle/pool.ts';
import type { FrameResult, FrameSettings, StackResult } from '../../despeckle/stack.ts';
import type { StackFileWriter } from '../../formats/images/writer.ts';
import { checkMask } from '../../mask/masker.ts';
import { hasAnyFlag } from '../../mask/plane.ts';
import type { OutputDirectory } from '../output-directory.ts';
import { joinPath } from '../store.ts';
import { type AuxiliaryOutput, createMaskOutput } from './auxiliary-outputs.ts';
import { despeckleFile } from './file.ts';
import type { ImageFiles } from './files.ts';
import { getBaseName, type Item } from './listing.ts';
import type { Manifest } from './manifest.ts';
import { openSequence } from './sequence.ts';
import type { createSeriesScaleResolver } from './series.ts';

export type Batch = [Item, ...Item[]];

export interface ItemJob {
  files: ImageFiles;
  directory: string;
  frames: Omit<FrameSettings, 'onFrame'>;
  /** The mask and model files, from which every result is derived too. */
  sharedInputs?: string[];
  /** Copies a file that turns out to hold no image, instead of skipping it. */
  copiesOthers?: boolean;
  /** Decides what to do with each input, and writes nothing. */
  dryRun?: boolean;
  writeOptions(info: StackInfo): { description: string; redact?: boolean };
}

/** A directory that receives each result's mask. */
export interface SavedMasks {
  directory: string;
  outputDirectory: OutputDirectory<Manifest>;
  names: Map<Item, string>;
}

/** The state that all items of one run share. */
export interface ItemContext extends ItemJob {
  outputDirectory: OutputDirectory<Manifest>;
  savedMasks?: SavedMasks;
  pool: DespecklerPool;
  getSeriesScale: ReturnType<typeof createSeriesScaleResolver>;
}

export interface BatchResult extends Partial<Omit<StackResult, 'filtered' | 'notAScan'>> {
  action: 'filtered' | 'unfiltered' | 'copied' | 'omitted';
  /** Why it was copied or omitted. */
  reason?: string;
  warnings: string[];
}

/**
 * Returns the name of the temporary directory for `output`. It is deterministic, so a shard can identify its stale
 * ones.
 */
export const getStagingName = (output: string) => `.speckless-${(CRC32.str(output) >>> 0).toString(16)}.partial`;

const getStagingDirectory = (directory: string, [first]: Batch) => joinPath(directory, getStagingName(first.output));

export const listCauses = (error: unknown): Error[] =>
  error instanceof Error ? [error, ...listCauses(error.cause)] : [];

/**
 * Postpones an error from `create` until `getWriter` or `finish`, because an input that turns out not to be a scan need
 * not fit the output format.
 */
function createLazyWriter(create: () => Promise<StackFileWriter>) {
  let pendingWriter: Promise<StackFileWriter> | undefined;
  const warnings: string[] = [];
  function getWriter() {
    pendingWriter ??= create();
    return pendingWriter;
  }
  return {
    warnings,
    getWriter,
    append: async (frame: FrameSamples) => (await getWriter().catch(() => undefined))?.append(frame),
    async finish() {
      const writer = await getWriter();
      await writer.finish();
      warnings.push(...writer.warnings);
    },
    abort: async () => (await pendingWriter?.catch(() => undefined))?.abort(),
  };
}

/** Returns a writer that writes each frame of a sequence to a file of its own, with `writeFrame`. */
function createSplittingWriter(batch: Batch, writeFrame: (item: Item, frame: FrameSamples) => Promise<string[]>) {
  const [items, warnings] = [batch.values(), [] as string[]];
  return {
    warnings,
    getWriter: async () => {},
    async append(frame: FrameSamples) {
      const newWarnings = await writeFrame(items.next().value as Item, frame);
      warnings.push(...newWarnings.filter((warning) => !warnings.includes(warning)));
    },
    finish: async () => {},
    abort: async () => {},
  };
}

const openBatch = (files: ImageFiles, paths: string[]) =>
  paths.length > 1 ? openSequence(files, paths) : files.open(paths[0] as string);

/** Opens the batch's own masks, if the job has one for each input. */
async function openMasks({ files }: ItemContext, batch: Batch, info: StackInfo) {
  const paths = batch.flatMap(({ mask }) => mask?.path ?? []);
  if (paths.length < batch.length) return undefined;
  await using cleanup = new AsyncDisposableStack();
  const masks = cleanup.use(await openBatch(files, paths));
  runWithErrorContext(paths[0] as string, () => checkMask(masks, info));
  cleanup.move();
  return masks;
}

async function filterBatch(context: ItemContext, batch: Batch): Promise<BatchResult> {
  const { files, directory, outputDirectory, savedMasks, pool, sharedInputs = [] } = context;
  const [first] = batch;
  await using stack = await openBatch(
    files,
    batch.map(({ path }) => path),
  );
  await using masks = await openMasks(context, batch, stack.info);
  const frames = { ...context.frames, ...(masks && { mask: masks }) };
  // Only a scan needs a mask.
  const maskError = batch.find(({ mask }) => mask?.error)?.mask?.error;
  if (maskError || context.dryRun) await requireScan(pool, stack, frames);
  if (maskError) throw new Error(maskError);
  if (context.dryRun)
    return {
      action: 'filtered',
      frames: stack.info.frames,
      modality: pool.resolveModality(stack.info),
      warnings: stack.info.warnings,
    };

  const listInputs = (item: Item): [string, ...string[]] => [
    item.path,
    ...item.parts.slice(1).map(({ path }) => path),
    ...(item.mask?.path ? [item.mask.path] : []),
    ...sharedInputs,
  ];
  const getStagedPath = (root: string, name: string) => joinPath(getStagingDirectory(root, batch), getBaseName(name));
  const createOutput = (item: Item, source: typeof stack) =>
    files.runWithInputs(listInputs(item), () =>
      files.create(getStagedPath(directory, item.output), source as StackReader as Stack, {
        ...context.writeOptions(source.info),
        format: item.format,
      }),
    );
  const writer =
    batch.length === 1
      ? createLazyWriter(() => createOutput(first, stack))
      : createSplittingWriter(batch, async (item, frame) => {
          await using source = await files.open(item.path);
          const output = await createOutput(item, source);
          await output.append(frame);
          await output.finish();
          return output.warnings;
        });

  const maskInfo = batch.length === 1 ? stack.info : { ...stack.info, frames: 1, extraAxes: [] };
  let maskOutput: AuxiliaryOutput | undefined;
  async function saveMask({ directory: maskDirectory, names }: SavedMasks, frame: FrameResult): Promise<void> {
    const item = batch[batch.length === 1 ? 0 : frame.index] as Item;
    const path = getStagedPath(maskDirectory, names.get(item) as string);
    maskOutput ??= await files.runWithInputs(listInputs(item), () =>
      createMaskOutput(files, path, maskInfo, frames.redact),
    );
    await maskOutput.add(frame);
    if ((frame.index + 1) % maskInfo.frames > 0) return;
    await maskOutput.finish();
    maskOutput = undefined;
  }
  async function onFrame(frame: FrameResult): Promise<void> {
    if (hasAnyFlag(frame.mask.filtered)) await writer.getWriter();
    if (savedMasks) await saveMask(savedMasks, frame);
  }
  const scale = batch.length === 1 ? await context.getSeriesScale(first, stack.info) : {};
  const { filtered, notAScan, ...result } = await despeckleFile(
    pool,
    stack,
    writer,
    { ...frames, onFrame },
    scale,
  ).finally(() => maskOutput?.abort());
  for (const item of batch) {
    const publish = (target: OutputDirectory<Manifest>, root: string, name: string) =>
      target.publish(name, (path) => files.move(getStagedPath(root, name), path, listInputs(item)));
    if (savedMasks)
      await publish(savedMasks.outputDirectory, savedMasks.directory, savedMasks.names.get(item) as string);
    await publish(outputDirectory, directory, item.output);
  }
  return { action: filtered ? 'filtered' : 'unfiltered', ...result };
}

/** Copies the data files before their header, so that an existing header implies a complete copy. */
async function copyItem({ files, directory, outputDirectory }: ItemContext, item: Item, stagingDirectory: string) {
  const parts = [];
  for (const part of item.parts.toReversed()) {
    const [source, destination] = [
      await files.describe(part.path),
      await files.describe(joinPath(directory, part.name)),
    ];
    if (source?.id === destination?.id) continue;
    const stagedPath = joinPath(stagingDirectory, getBaseName(part.name));
    await files.runWithInputs([part.path], () => files.copy(part.path, stagedPath));
    parts.push({ ...part, stagedPath });
  }
  for (const { name, path, stagedPath } of parts)
    await outputDirectory.publish(name, (destination) => files.move(stagedPath, destination, [path]));
}

/** Every error message starts with the first input's path. On failure, the batch's earlier results are unchanged. */
export async function processBatch(context: ItemContext, batch: Batch): Promise<BatchResult> {
  const { files, directory, outputDirectory, savedMasks, frames, dryRun } = context;
  const [first] = batch;
  const stagingDirectory = getStagingDirectory(directory, batch);
  async function copyBatch(reason: string | undefined, warnings: string[] = []): Promise<BatchResult> {
    for (const item of dryRun ? [] : batch) await copyItem(context, item, stagingDirectory);
    return { action: 'copied', reason, warnings };
  }
  async function handleNonScan(error: unknown): Promise<BatchResult> {
    const causes = listCauses(error);
    const notAnImageError = causes.findLast((cause) => cause instanceof NotAnImageError);
    if (notAnImageError && context.copiesOthers) return copyBatch(notAnImageError.message);
    const reason = causes.find((cause) => cause instanceof NotAScanError)?.message;
    if (!reason) throw error;
    if (frames.redact) return { action: 'omitted', reason, warnings: [`left out under --redact: ${reason}`] };
    return copyBatch(reason, [`copied unchanged: ${reason}`]);
  }
  try {
    const result = await (first.sourceFormat
      ? filterBatch(context, batch).catch(handleNonScan)
      : copyBatch(first.copyReason));
    // An earlier run may have copied what this one filters or leaves out, or the reverse.
    for (const item of dryRun ? [] : batch) {
      for (const name of [item.output, ...item.parts.map((part) => part.name)])
        await outputDirectory.removeOutdated(name);
      await savedMasks?.outputDirectory.removeOutdated(savedMasks.names.get(item) ?? '');
    }
    return result;
  } catch (cause) {
    const outputPrefix = joinPath(directory, first.output).slice(0, -getBaseName(first.output).length);
    const message = getErrorMessage(cause).replaceAll(`${stagingDirectory}/`, () => outputPrefix);
    throw new Error(message.startsWith(`${first.path}: `) ? message : `${first.path}: ${message}`, { cause });
  } finally {
    for (const root of dryRun ? [] : [directory, ...(savedMasks ? [savedMasks.directory] : [])])
      await files.removeDirectory(getStagingDirectory(root, batch));
  }
}
