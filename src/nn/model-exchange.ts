// The public ONNX functions. They load the protobuf runtime on first use, so that other jobs do not pay for it.

import { checkArgument, checkOptions, createTypeRule } from '../runtime/arguments.ts';
import { checkModel, FILE_BYTES, type Model } from './model.ts';

export interface OnnxImportOptions {
  /** Returns the contents of a file of weights that the model names, such as `unet.onnx.data`. */
  readExternalData?(location: string): Uint8Array | Promise<Uint8Array>;
}

export interface OnnxExportOptions {
  /**
   * Adds the despeckler's padding and clamping, so that the graph takes grey images in [0, 1] of any size. By default
   * the graph is only the network, whose height and width must be multiples of its stride.
   */
  despeckler?: boolean;
}

/**
 * Converts an ONNX file to a model, with batch normalisation folded into the weights. It rejects, naming the node, if
 * the model would not compute what the graph does.
 */
export async function importOnnx(file: Uint8Array, options: OnnxImportOptions = {}): Promise<Model> {
  checkArgument('file', file, FILE_BYTES);
  checkOptions(options, { readExternalData: createTypeRule('function') });
  return (await import('./onnx/import.ts')).decodeOnnx(file, options.readExternalData);
}

/**
 * Converts a model to an ONNX file at opset 17. Its `input` and `output` are f32 `[images, channels, height, width]`,
 * or for a table `[samples, columns, 1, 1]`.
 */
export async function exportOnnx(model: Model, options: OnnxExportOptions = {}): Promise<Uint8Array> {
  checkModel(model);
  checkOptions(options, { despeckler: createTypeRule('boolean') });
  return (await import('./onnx/export.ts')).encodeOnnx(model, options.despeckler);
}
