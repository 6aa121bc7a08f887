import type { Command } from 'commander';
import { encodeCsv } from '../../formats/csv.ts';
import { getLogPath, readLossLog } from '../../jobs/train.ts';
import { parseNetwork } from '../../nn/graph.ts';
import { encodeModel, type Model } from '../../nn/model.ts';
import { exportOnnx } from '../../nn/model-exchange.ts';
import { takesTable } from '../../nn/network.ts';
import { importStateDict } from '../../nn/state-dict.ts';
import { fileExists, fileStore, inputStore, readDecodedFile, readJson, readModel } from '../../node/files.ts';
import { runWithOutputs } from '../../node/output-locks.ts';
import { type CommonOptions, getExtension } from '../options.ts';
import { printResult } from '../output.ts';

interface Options extends CommonOptions {
  output: string;
  graph?: 'despeckler' | 'network';
  network?: string;
  batchNorm?: Record<string, string>;
  batchNormEpsilon?: number;
  force?: boolean;
}

const LOG_COLUMNS = ['step', 'loss', 'validationLoss', 'learningRate', 'lossScale'];

async function readSourceModel(
  name: string,
  { network: networkFile, batchNorm, batchNormEpsilon }: Options,
): Promise<Model> {
  if (networkFile === undefined) return readModel(name);
  const network = await readJson(networkFile, parseNetwork);
  return readDecodedFile(name, (file) => importStateDict(network, file, { batchNorms: batchNorm, batchNormEpsilon }));
}

/** A model that was imported, or trained on the caller's arrays, may have outputs that clamping would corrupt. */
function isTrainedAsDespeckler({ network, recipes }: Model): boolean {
  return recipes.length > 0 && !takesTable(network) && !/^\d+ samples\b/.test(recipes.at(-1)?.data ?? '');
}

/** Returns the output file's contents, and its description. */
async function encodeOutput(name: string, options: Options): Promise<[Uint8Array | string, string]> {
  const extension = getExtension(options.output);
  if (extension === '.csv') {
    // A running job has a log, but no model yet.
    const modelFile = name.replace(/\.(log\.jsonl|checkpoint)$/, '');
    if (!(await fileExists(getLogPath(modelFile))))
      throw new Error(`${name}: has no training log; "train" writes it as ${getLogPath(modelFile)}`);
    return [encodeCsv(await readLossLog(inputStore, modelFile), LOG_COLUMNS), 'Training log'];
  }
  const model = await readSourceModel(name, options);
  if (extension === '.safetensors') return [encodeModel(model), 'Model'];
  const despeckler = options.graph ? options.graph === 'despeckler' : isTrainedAsDespeckler(model);
  return [await exportOnnx(model, { despeckler }), despeckler ? 'ONNX despeckler' : 'ONNX network'];
}

export async function runExport(name: string, options: Options, command: Command): Promise<void> {
  const { output, network, force } = options;
  if (options.graph && getExtension(output) !== '.onnx')
    command.error('error: --graph needs an output that ends in .onnx');
  if (network && getExtension(output) === '.csv') command.error('error: a training log takes no --network');
  if (!network && (options.batchNorm ?? options.batchNormEpsilon) !== undefined)
    command.error('error: --batch-norm and --batch-norm-epsilon need --network');
  const title = await runWithOutputs({ inputs: [name, network], outputs: [output], force }, async () => {
    const [contents, description] = await encodeOutput(name, options);
    await fileStore.write(output, contents);
    return description;
  });
  printResult(options, { output }, `${title}: ${output}`);
}
