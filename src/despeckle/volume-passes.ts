// Runs the pipeline along a stack's axes: once, or for a volume with cubic voxels once in each plane that contains depth.
import { isFloat } from '../data/image.ts';
import { copySamples } from '../data/samples.ts';
import type { AxisOrder, FrameSamples, StackReader, StackWriter } from '../data/stack.ts';
import { getFrameBytes } from '../formats/images/samples.ts';
import { runPipeline } from './pipeline.ts';
import type { DespecklerPool } from './pool.ts';
import { resliceStack } from './resliced-stack.ts';
import type { FrameResult, FrameSettings, StackResult } from './stack-types.ts';
import { isResampled, resolveAxes } from './volume-axes.ts';

/** The first pass's results are held in memory for the second. */
const MAX_TWO_PASS_BYTES = 2 ** 27;

async function runPass(
  pool: DespecklerPool,
  reader: StackReader,
  writer: StackWriter,
  settings: FrameSettings,
  axes: AxisOrder,
): Promise<StackResult> {
  if (axes === 'xyz') return { ...(await runPipeline(pool, reader, writer, settings)), axes };
  const resliced = resliceStack(reader, writer, settings, axes);
  const result = await runPipeline(pool, resliced.reader, resliced.writer, resliced.settings);
  return { ...result, frames: axes.endsWith('z') ? result.frames : reader.info.frames, axes };
}

function blendFrames(before: FrameSamples, after: FrameSamples, blend: number): FrameSamples {
  const blended = copySamples(after);
  for (let index = 0; blend < 1 && index < blended.length; index++) {
    if (before[index] === after[index]) continue;
    const value = (1 - blend) * (before[index] as number) + blend * (after[index] as number);
    blended[index] = isFloat(before) ? value : Math.round(value);
  }
  return blended;
}

/**
 * Each slice retains some error of its own, which appears as stripes in the other planes. So the input is filtered
 * again, with the lateral axis and the slice axis exchanged, and the two results are averaged. Filtering the first result
 * instead would erase layers, which the network takes for coarse speckle once the fine speckle is gone.
 */
async function runTwoPasses(
  pool: DespecklerPool,
  reader: StackReader,
  writer: StackWriter,
  settings: FrameSettings,
  axes: AxisOrder,
): Promise<StackResult> {
  const { info } = reader;
  const { blend = 1, mask = 'auto', signal, onFrame, onProgress } = settings;
  const discard = { append: async () => {}, finish: async () => {} };
  const firstResults: FrameResult[] = [];
  const createProgress = (passIndex: number) => (done: number, total: number) =>
    onProgress?.(Math.floor((info.frames * (passIndex + done / total)) / 2), info.frames);
  const firstSettings = {
    ...settings,
    blend: 1,
    // Resampling leaves no screen graphics, and a mask that is detected slice by slice would add stripes of its own.
    mask: mask === 'auto' ? new Uint8Array(info.width * info.height).fill(1) : mask,
    onFrame: (frame: FrameResult) => void firstResults.push(frame),
    onProgress: createProgress(0),
  };
  const result = await runPass(pool, reader, discard, firstSettings, axes);

  const createReader = (fields: object, select: (frame: FrameResult) => FrameSamples): StackReader => ({
    info: { ...info, ...fields },
    async *frames() {
      yield* firstResults.values().map(select);
    },
  });
  const { range, intensity, fourthRoot } = (firstResults[0] as FrameResult).input;
  const maskFields = { channels: 1, sampleType: 'uint8', inverted: false, lossy: undefined };
  const secondSettings: FrameSettings = {
    ...{ range: [Math.min(...range), Math.max(...range)], intensity, fourthRoot, signal },
    mask: createReader(maskFields, (frame) => frame.mask.filtered.data as Uint8Array<ArrayBuffer>),
    async onFrame({ index, output: filtered }) {
      const frame = firstResults[index] as FrameResult;
      const output = blendFrames(frame.input.stored, blendFrames(frame.output, filtered, 0.5), blend);
      await writer.append(output);
      await onFrame?.({ ...frame, output });
    },
    onProgress: createProgress(1),
  };
  const inputCopy = createReader({ modality: result.modality }, ({ input }) => input.stored);
  await runPass(pool, inputCopy, discard, secondSettings, [...axes].reverse().join('') as AxisOrder);
  await writer.finish();
  return result;
}

export async function runPasses(
  pool: DespecklerPool,
  reader: StackReader,
  writer: StackWriter,
  settings: FrameSettings,
): Promise<StackResult> {
  const { info } = reader;
  const modality = pool.resolveModality(info);
  const axes = await resolveAxes(reader, modality, settings);
  const { neighbours = 'both', blend, redact } = settings;
  const needsTwoPasses =
    modality === 'ultrasound' &&
    isResampled(info) &&
    info.frames * getFrameBytes(info) <= MAX_TWO_PASS_BYTES &&
    (pool.options.method ?? 'network') === 'network' &&
    neighbours === 'both' &&
    blend !== 0 &&
    !redact;
  return (needsTwoPasses ? runTwoPasses : runPass)(pool, reader, writer, settings, axes);
}
