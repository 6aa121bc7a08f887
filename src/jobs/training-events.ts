// The TensorBoard events of a training run.

import { quantizeGreyImage } from '../data/grey-image.ts';
import type { Image } from '../data/image.ts';
import { encodeStartEvents, encodeSummaryEvent } from '../formats/tensorboard.ts';
import type { NdArray } from '../nn/float-arrays.ts';
import type { Trainer } from '../train/trainer.ts';
import { clamp, createArray } from '../util/math.ts';
import { joinPath, type Store } from './store.ts';

/** Receives consecutive parts of one event file. */
export type WriteEvents = (bytes: Uint8Array) => void | Promise<void>;

/** Logs one step. An entry with a validation loss gets sample images. */
export type LogEvents = (entry: {
  step: number;
  loss?: number;
  validationLoss?: number;
  learningRate?: number;
}) => Promise<void>;

const MAX_SHOWN_CHANNELS = 8;

/** The range from black to white: [0, 1], widened to hold all of `values`. */
const findDisplayRange = (values: Float32Array) =>
  values.reduce<[number, number]>(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [0, 1]);

/** Stacks the channels of `[channels, height, width]` vertically, on the grey scale of `reference`. */
function renderChannels({ shape, data }: NdArray, reference: NdArray): Image {
  const [channelCount, height, width] = shape as [number, number, number];
  const [low, high] = findDisplayRange(Float32Array.from(reference.data));
  const rowCount = Math.min(channelCount, MAX_SHOWN_CHANNELS) * height;
  const grey = Float32Array.from(data.subarray(0, rowCount * width), (value) =>
    clamp((value - low) / (high - low), 0, 1),
  );
  return quantizeGreyImage(grey, width, rowCount);
}

/** Converts a score for each class to the label of the highest. */
function findLabels({ shape, data }: NdArray): NdArray {
  const [classCount, height, width] = shape as [number, number, number];
  const labels = new Float32Array(height * width).map((_, pixel) => {
    const scores = createArray(classCount, (label) => data[label * height * width + pixel] as number);
    return scores.indexOf(Math.max(...scores));
  });
  return { shape: [1, height, width], data: labels };
}

async function renderSample(trainer: Trainer): Promise<Record<string, Image>> {
  const sample = await trainer.readSample();
  if (!sample) return {};
  const { input, output, target } = sample;
  const classCount = output.shape[0] as number;
  const hasLabels = target.shape[0] !== classCount;
  // The output is on the target's scale, so that it can be compared between steps.
  const reference = hasLabels ? { shape: [], data: Float32Array.of(classCount - 1) } : target;
  return {
    'sample/input': renderChannels(input, input),
    'sample/output': renderChannels(hasLabels ? findLabels(output) : output, reference),
    'sample/target': renderChannels(target, reference),
  };
}

/** Starts the events of a run that has done `lastStep` steps. */
export async function openEventLog(writeEvents: WriteEvents, trainer: Trainer, lastStep: number): Promise<LogEvents> {
  await writeEvents(encodeStartEvents(lastStep === 0 ? 0 : lastStep + 1));
  return async ({ step, loss, validationLoss, learningRate }) => {
    const images = validationLoss === undefined ? {} : await renderSample(trainer);
    const scalars = { 'loss/training': loss, 'loss/validation': validationLoss, learning_rate: learningRate };
    await writeEvents(encodeSummaryEvent(step, { ...scalars, ...images }));
  };
}

/** Returns a function that writes a new event file in `directory`. TensorBoard reads a run's files in name order. */
export function createEventFileWriter(store: Store, directory: string): WriteEvents {
  const [seconds, fraction] = (Date.now() / 1000).toFixed(3).split('.');
  const file = joinPath(
    directory,
    `events.out.tfevents.${seconds}.speckless.${fraction}.${crypto.randomUUID().slice(0, 8)}`,
  );
  let exists = false;
  return async (bytes) => {
    await (exists ? store.append(file, bytes) : store.write(file, bytes));
    exists = true;
  };
}
