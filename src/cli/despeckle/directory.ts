import { resolve } from 'node:path';
import { formatCount } from '../../data/schema.ts';
import { despeckleDirectory } from '../../jobs/despeckle/directory.ts';
import { assignMasks } from '../../jobs/despeckle/mask-files.ts';
import type { DespeckleDirectoryResult, FileDecision } from '../../jobs/despeckle/report.ts';
import { loadDefaultModel } from '../../nn/bundled-models.ts';
import { createImageFiles } from '../../node/image-files.ts';
import { addJobInputs } from '../../node/job-scope.ts';
import { runWithOutputs } from '../../node/output-locks.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import { openChosenDevice } from '../adapter.ts';
import { formatDuration, joinLines, logMessage, logWarning, ProgressLine, printResult } from '../output.ts';
import { createStopSignal } from '../signals.ts';
import { listInputs } from './selection.ts';
import { type DespeckleOptions, hashModel, type Settings } from './settings.ts';

function formatSummary(directory: string, result: DespeckleDirectoryResult): string {
  const { written, kept, skipped, excluded, unfiltered, copied, omitted, earlierResults } = result;
  const counts = {
    'Already finished': kept,
    'Not scans, and copied unchanged': copied.length,
    'Not scans, and left out under --redact': omitted.length,
    'Nothing to filter': unfiltered.length - copied.length - omitted.length,
    'Not images, and skipped': skipped.length,
    Excluded: excluded.length,
    'Earlier results, and skipped': earlierResults.length,
  };
  return [
    `Despeckled ${formatCount(written - copied.length, 'file')} into ${resolve(directory)}`,
    ...Object.entries(counts).flatMap(([label, count]) => (count > 0 ? `${label}: ${formatCount(count, 'file')}` : [])),
  ].join('\n');
}

const DRY_RUN_VERBS: Record<FileDecision['action'], string> = {
  ...{ filtered: 'filter', unfiltered: 'filter', copied: 'copy', omitted: 'omit', kept: 'keep' },
  ...{ skipped: 'skip', excluded: 'exclude', earlierResult: 'skip', failed: 'fail' },
};

const formatDecision = ({ action, input, output, reason }: FileDecision) =>
  `${DRY_RUN_VERBS[action].padEnd(8)}${input}${output ? ` -> ${output}` : ''}${reason && action !== 'failed' ? ` (${reason})` : ''}`;

/** Despeckles the directories and files in `paths` into the output directory. */
export async function runDirectoryJob(paths: string[], options: DespeckleOptions, settings: Settings): Promise<void> {
  const { output: directory, shard, force: replace } = options;
  const { filter, writeOptions } = settings;
  const files = createImageFiles(options.variable);
  const { saveMask: maskDirectory, copyOthers: copiesOthers, dryRun } = options;
  const reservedDirectories = [directory, maskDirectory, settings.maskDirectory].filter((path) => path !== undefined);
  const listing = await listInputs(files, paths, options, {
    reservedDirectories,
    extension: options.format,
    copiesOthers,
  });
  const maskPaths = settings.maskDirectory ? await assignMasks(files, listing.items, settings.maskDirectory) : [];
  // A bundled model's hash is recorded too, because the next release may bundle different weights.
  const model =
    filter.method === 'network' ? hashModel(filter.model ?? (await loadDefaultModel(filter.modality))) : undefined;

  async function openDevice(): Promise<GPUDevice> {
    const device = await openChosenDevice(options);
    if (!dryRun) logMessage(`Despeckling on ${readCapabilities(device).name}.`);
    return device;
  }
  let pendingDevice: Promise<GPUDevice> | undefined;
  const progressLine = new ProgressLine();
  function runJob() {
    // Added after the directory is created, so that one private file does not make all of it private.
    addJobInputs([...listing.paths, ...maskPaths]);
    return despeckleDirectory({
      ...{ files, listing, directory, filter, writeOptions, shard, replace },
      ...{ maskDirectory, copiesOthers, dryRun, findsSequences: options.sequence },
      sharedInputs: settings.paths,
      frames: { ...settings.frames, signal: createStopSignal() },
      settings: { ...settings.record, model },
      getDevice() {
        pendingDevice ??= openDevice();
        return pendingDevice;
      },
      onWarning(input, warning) {
        if (dryRun) return;
        progressLine.end();
        logWarning(input, warning);
      },
      onProgress: ({ done, total, secondsLeft }) =>
        progressLine.show(
          `${done}/${total} files${secondsLeft === undefined ? '' : `, ${formatDuration(secondsLeft)} left`}`,
        ),
    });
  }
  /** A dry run locks no directory, because that would create it. */
  const runInDirectory = (path: string, callback: typeof runJob) =>
    runWithOutputs({ inputs: [...paths, ...settings.paths], directory: dryRun ? undefined : path, shard }, callback);
  const runWithMaskDirectory = maskDirectory === undefined ? runJob : () => runInDirectory(maskDirectory, runJob);
  const result = await runInDirectory(directory, runWithMaskDirectory).finally(() => progressLine.end());

  const text = dryRun ? result.files.map(formatDecision).join('\n') : formatSummary(directory, result);
  printResult(options, { output: directory, dryRun, ...result }, text);
  const { failures } = result;
  for (const error of new Set(failures.map((failure) => failure.error))) logMessage(`Failed: ${joinLines(error)}`);
  if (failures.length > 0)
    throw new Error(
      `${formatCount(failures.length, 'file')} ${dryRun ? 'would fail' : 'failed; rerun the command to retry them'}`,
    );
}
