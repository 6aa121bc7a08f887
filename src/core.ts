// The jobs that operate on frames and GPU resources. Nothing here imports a file format or a codec.

export { type Beamformer, type BeamformerOptions, createBeamformer } from './beamform/beamformer.ts';
export type { BeamformPass, BeamformPassOptions } from './beamform/bound-pass.ts';
export type { ChannelSpan } from './beamform/channel-span.ts';
export type { BMode } from './beamform/display.ts';
export type { DopplerPassOptions } from './beamform/doppler/bound-pass.ts';
export { createDoppler, type Doppler, type Flow } from './beamform/doppler/doppler.ts';
export { type FlowImageOptions, renderFlow } from './beamform/doppler/overlay.ts';
export type { DopplerOptions } from './beamform/doppler/settings.ts';
export type { ImagingOptions } from './beamform/options.ts';
export type { Scan, View } from './beamform/scan.ts';
export type { Acquisition, ChannelData, ProbeElement, Transmit, Wave } from './data/acquisition.ts';
export type { Image } from './data/image.ts';
export type { LevelOptions } from './data/levels.ts';
export type { Modality } from './data/modality.ts';
export type { DespecklePass, PassOptions } from './despeckle/bound-pass.ts';
export {
  createDespeckler,
  type Despeckler,
  type DespecklerOptions,
  type FrameOptions,
} from './despeckle/despeckler.ts';
export type { Method } from './despeckle/methods.ts';
export type { BufferSurface, Surface } from './kernels/surface.ts';
export {
  type AffineOptions,
  type ConvOptions,
  defineNetwork,
  type LayerOptions,
  type NetworkBuilder,
  type ShuffleOptions,
  type WeightOptions,
} from './nn/builder.ts';
export { loadDefaultModel } from './nn/bundled-models.ts';
export type { NdArray } from './nn/float-arrays.ts';
export { createInference, type Inference, type InferenceOptions } from './nn/inference.ts';
export { createModel, decodeModel, encodeModel, type Model } from './nn/model.ts';
export type { Layer, Network } from './nn/network.ts';
export type { Initialization, Loss, Recipe } from './nn/recipe.ts';
export {
  createNoiseEstimator,
  type NoiseEstimate,
  type NoiseEstimator,
  type NoiseEstimatorOptions,
  type NoisePassOptions,
} from './oct/noise-estimator.ts';
export { preferredDeviceDescriptor } from './runtime/capabilities.ts';
export type { RunControl } from './runtime/control.ts';
export { GpuError, OutOfMemoryError } from './runtime/errors.ts';
export type { AdjustablePass, Pass } from './runtime/passes.ts';
export type {} from './runtime/platform-types.ts';
export { type BeamPlot, plotBeam } from './sim/beam-plot.ts';
export type { PhantomId } from './sim/phantom/generator.ts';
export type { ScattererSpan, Scatterers } from './sim/scatterer-input.ts';
export { parseSetup, type SetupSource } from './sim/setup/parse.ts';
export type { Setup } from './sim/setup/schema.ts';
export { createSimulator, type RunOptions, type Simulator, type SimulatorOptions } from './sim/simulator.ts';
export { createTrainingPass, type TrainingPass, type TrainingPassOptions } from './train/training-pass.ts';
