import { resolve } from 'node:path';
import { checkFrameSize } from '../../data/image.ts';
import { runWithErrorContext } from '../../data/schema.ts';
import type { StackFile, StackInfo, StackReader } from '../../data/stack.ts';
import { NotAScanError } from '../../despeckle/not-a-scan.ts';
import { DespecklerPool } from '../../despeckle/pool.ts';
import { type FrameResult, selectKernels } from '../../despeckle/stack.ts';
import { convertToBlackIsZero, type StackFileWriter } from '../../formats/images/writer.ts';
import { readRawFrames } from '../../formats/raw-frames.ts';
import {
  type AuxiliaryOutput,
  createMaskOutput,
  createSideBySideOutput,
} from '../../jobs/despeckle/auxiliary-outputs.ts';
import { despeckleFile } from '../../jobs/despeckle/file.ts';
import { estimateSecondsLeft } from '../../jobs/progress.ts';
import { checkMask } from '../../mask/masker.ts';
import { addFileContext } from '../../node/file-errors.ts';
import { createImageFiles, imageFiles } from '../../node/image-files.ts';
import { runWithOutputs } from '../../node/output-locks.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import { viewBytes } from '../../util/bytes.ts';
import { openChosenDevice } from '../adapter.ts';
import { formatDuration, logMessage, logWarning, ProgressLine, printResult } from '../output.ts';
import { createStopSignal } from '../signals.ts';
import { openNumberedImages } from './selection.ts';
import type { DespeckleOptions, Settings } from './settings.ts';

export const STDIO_PATH = '-';

/** The adapter name and progress are logged only after the job has run for this long. */
const PROGRESS_DELAY_MS = 2000;

function openStdin({ size = [0, 0], pixelFormat = 'gray' }: DespeckleOptions) {
  checkFrameSize(...size);
  return {
    ...readRawFrames(process.stdin, size, pixelFormat),
    paths: [],
    [Symbol.asyncDispose]: async () => void process.stdin.destroy(),
  };
}

export const writeStdout = (bytes: Uint8Array) =>
  addFileContext(
    'stdout',
    new Promise<void>((onWritten, onError) =>
      process.stdout.write(bytes, (error) => (error ? onError(error) : onWritten())),
    ),
  );

function createStdoutWriter(info: StackInfo): StackFileWriter {
  return {
    warnings: [],
    append: (frame) => writeStdout(viewBytes(convertToBlackIsZero(frame, info))),
    finish: async () => {},
    abort: async () => {},
  };
}

function createProgressCallback(device: GPUDevice, progressLine: ProgressLine) {
  const startMs = performance.now();
  let isAdapterLogged = false;
  return (completedCount: number, totalCount: number) => {
    if (performance.now() - startMs < PROGRESS_DELAY_MS || completedCount === totalCount) return;
    if (!isAdapterLogged) logMessage(`Despeckling on ${readCapabilities(device).name}.`);
    isAdapterLogged = true;
    const remainingTime = formatDuration(estimateSecondsLeft(startMs, completedCount, totalCount) ?? 0);
    progressLine.show(
      totalCount < Infinity
        ? `${completedCount}/${totalCount} frames, ${remainingTime} left`
        : `${completedCount} frames`,
    );
  };
}

/** Writes the despeckled stack and the auxiliary outputs. */
async function writeOutputs(stack: StackReader, options: DespeckleOptions, settings: Settings) {
  const { output, saveMask, sideBySide, redact } = options;
  const { info } = stack;
  await using cleanup = new AsyncDisposableStack();
  const abortOnExit = <Writer extends Pick<AuxiliaryOutput, 'abort'>>(writer: Writer) =>
    cleanup.adopt(writer, () => writer.abort());
  // A pipe needs no cleanup and may be blocked on input, so signals keep their default action.
  const signal = output === STDIO_PATH && !saveMask ? undefined : createStopSignal();
  const writer = abortOnExit(
    output === STDIO_PATH
      ? createStdoutWriter(info)
      : await imageFiles.create(output, stack as StackFile, settings.writeOptions(info)),
  );
  const auxiliaryOutputs = [
    ...(saveMask ? [abortOnExit(await createMaskOutput(imageFiles, saveMask, info, redact))] : []),
    ...(sideBySide ? [createSideBySideOutput(imageFiles, sideBySide, info)] : []),
  ];

  const device = await openChosenDevice(options);
  const kernels = options.kernels ?? selectKernels(device, info.width * info.height * info.frames, settings.filter);
  const pool = new DespecklerPool(device, { ...settings.filter, kernels });
  const progressLine = new ProgressLine();
  const onFrame = async (frame: FrameResult) =>
    void (await Promise.all(auxiliaryOutputs.map((auxiliaryOutput) => auxiliaryOutput.add(frame))));
  const frameSettings = {
    ...settings.frames,
    signal,
    onFrame,
    onProgress: createProgressCallback(device, progressLine),
  };
  const result = await despeckleFile(pool, stack, writer, frameSettings).finally(() => {
    pool.destroy();
    progressLine.end();
  });
  for (const auxiliaryOutput of auxiliaryOutputs) await auxiliaryOutput.finish();
  return result;
}

function openInput(inputs: string[], options: DespeckleOptions) {
  const files = createImageFiles(options.variable);
  if (options.sequence) return openNumberedImages(files, inputs, options);
  return inputs[0] === STDIO_PATH ? openStdin(options) : files.open(inputs[0] as string);
}

/** Despeckles one file, sequence or stream into one file or stream. */
export async function runFileJob(inputs: string[], options: DespeckleOptions, settings: Settings): Promise<void> {
  const { output, saveMask, sideBySide, force } = options;
  const [input = ''] = inputs;
  await using stack = await openInput(inputs, options);
  const inputName = input === STDIO_PATH ? 'stdin' : input;
  try {
    runWithErrorContext(options.mask ?? '', () => checkMask(settings.frames.mask, stack.info));
    const outputs = [output, saveMask, sideBySide].filter((path) => path !== STDIO_PATH);
    const result = await runWithOutputs({ inputs: [...stack.paths, ...settings.paths], outputs, force }, () =>
      writeOutputs(stack, options, settings),
    );

    for (const warning of result.warnings) logWarning(inputName, warning);
    if (output === STDIO_PATH) return;
    const lines = Object.entries({ 'Despeckled image': output, Mask: saveMask, 'Before/after picture': sideBySide })
      .filter(([, path]) => path)
      .map(([label, path]) => `${label}: ${resolve(path as string)}`);
    const { width, height } = stack.info;
    printResult(options, { input, output, mask: saveMask, sideBySide, width, height, ...result }, lines.join('\n'));
  } catch (cause) {
    throw cause instanceof NotAScanError ? new Error(`${inputName}: ${cause.message}`, { cause }) : cause;
  }
}
