/**
 * Every job, on the caller's own device, in browsers and in Node.
 * @module speckless
 */
export * from './core.ts';
export { displayOf, type GreyFrame, readGreyFrames } from './data/grey-frames.ts';
export {
  type AxisOrder,
  type FormatName,
  type FrameSamples,
  NotAnImageError,
  type SampleType,
  type Stack,
  type StackInfo,
  type StackReader,
  type StackWriter,
  type VideoFormatName,
} from './data/stack.ts';
export { despeckleImage, type ImageOptions } from './despeckle/image.ts';
export type { NeighbourMode } from './despeckle/neighbour-stage.ts';
export { NotAScanError } from './despeckle/not-a-scan.ts';
export {
  despeckleStack,
  type FrameResult,
  type FrameSettings,
  type StackOptions,
  type StackResult,
} from './despeckle/stack.ts';
export {
  type BeamformerComparison,
  type BoxMm,
  type ComparisonOptions,
  compareBeamformers,
  type MeasuredImage,
} from './eval/beamformer-comparison.ts';
export { blobSource, bytesSource, createStackBlob, openStack, type WriteOptions } from './formats/formats.ts';
export type { Scene } from './jobs/scenes.ts';
export type { TrainingProgress } from './jobs/train.ts';
export { type TrainedModel, type TrainOptions, trainModel } from './jobs/train-model.ts';
export { exportOnnx, importOnnx, type OnnxExportOptions, type OnnxImportOptions } from './nn/model-exchange.ts';
export { importStateDict, type StateDictOptions } from './nn/state-dict.ts';
export { estimateStackNoise, type StackNoiseOptions } from './oct/stack-noise.ts';
export type { Sample, SampleData } from './train/samples.ts';
export type { ByteSource } from './util/bytes.ts';
