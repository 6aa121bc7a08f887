import { InvalidArgumentError } from 'commander';
import {
  createChoiceOption,
  createExtensionParser,
  createForceOption,
  createNumberParser,
  defineCommand,
} from '../options.ts';

function appendBatchNorm(text: string, previousPairs: Record<string, string> = {}) {
  const [, weights, batchNorm] = /^([^=]+)=([^=]+)$/.exec(text) ?? [];
  if (weights && batchNorm) return { ...previousPairs, [weights]: batchNorm };
  throw new InvalidArgumentError('The value must be WEIGHTS=MODULE, such as conv1=bn1.');
}

export const exportCommand = defineCommand(
  'export',
  'write a model as ONNX or as a Speckless model, or its training log as CSV',
  'export default -o speckless.onnx',
)
  .argument('<model>', '"default", a file from "train", an ONNX file, or with --network a PyTorch state_dict')
  .requiredOption(
    '-o, --output <file>',
    'the file to write: .onnx, .safetensors or .csv',
    createExtensionParser('.onnx', '.safetensors', '.csv'),
  )
  .addOption(
    createChoiceOption(
      '--graph <kind>',
      'for ONNX: despeckler pads and clamps images of any size; network does neither (default: as the model was trained)',
      ['despeckler', 'network'],
    ),
  )
  .option('--network <file>', 'the JSON network that the tensors of a PyTorch safetensors file belong to')
  .option(
    '--batch-norm <weights=module>',
    'with --network: fold this batch normalisation into these weights; repeat it for several',
    appendBatchNorm,
  )
  .option(
    '--batch-norm-epsilon <value>',
    "with --network: their eps (default: PyTorch's 1e-5)",
    createNumberParser(0, 1),
  )
  .addOption(createForceOption())
  // Imported lazily, so that other commands do not load the importers.
  .action(async (name, options, command) => (await import('./action.ts')).runExport(name, options, command));
