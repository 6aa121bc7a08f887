import { InvalidArgumentError, Option } from 'commander';
import { MODALITIES } from '../../data/modality.ts';
import { NETWORKS } from '../../nn/architectures.ts';
import { ENSEMBLE_NAME } from '../../oct/ensemble.ts';
import {
  appendValue,
  createChoiceOption,
  createForceOption,
  createKernelsOption,
  createNumberParser,
  createSeedOption,
  defineCommand,
  getExtension,
} from '../options.ts';

function parseNetworkChoice(text: string): string {
  const names = [...Object.keys(NETWORKS), ENSEMBLE_NAME];
  if (names.includes(text) || getExtension(text) === '.json') return text;
  throw new InvalidArgumentError(`The value must be one of ${names.join(', ')}, or a file that ends in .json.`);
}

export const trainCommand = defineCommand(
  'train',
  'train a despeckler on pairs of speckle instances',
  'train -o mine.safetensors --steps 2000',
)
  .requiredOption(
    '-o, --output <file>',
    'the model to write; its checkpoint and loss log are written to the same directory',
  )
  .addOption(
    new Option(
      '--network <name|file>',
      `start from scratch: ${Object.keys(NETWORKS).join(', ')}, a JSON file of layers, or ${ENSEMBLE_NAME} for the OCT noise estimator (default: compact)`,
    )
      .argParser(parseNetworkChoice)
      .conflicts('model'),
  )
  .option('--model <name|file>', 'fine-tune this model instead')
  .addOption(
    new Option(
      '--data <directory>',
      'a dataset, or your own repeated scans (default: the fast speckle model)',
    ).conflicts('setup'),
  )
  .addOption(
    createChoiceOption(
      '--modality <name>',
      "the kind of scan; oct aligns --data (default: the model's, or ultrasound)",
      MODALITIES,
    ).conflicts('setup'),
  )
  .option('--setup <name|file>', 'simulate this probe during training; repeat it for several', appendValue)
  .option(
    '--phantoms <count>',
    'with --setup: how many to simulate (default: 200)',
    createNumberParser(2, 1e5, 'integer'),
  )
  .option('--recipe <file>', 'a JSON file of training settings, which the flags below override')
  .option('--steps <count>', 'batches to train on', createNumberParser(1, 10_000_000, 'integer'))
  .addOption(createSeedOption('determines the initial weights and every image'))
  .option('--batch-size <count>', 'crops in a batch', createNumberParser(1, 4096, 'integer'))
  .option('--learning-rate <rate>', "Adam's peak rate", createNumberParser(1e-12, 1e12))
  .option('--interface-weight <lambda>', 'the weight of the interface term; 0 is plain MSE', createNumberParser(0, 1e9))
  .option('--tensorboard <directory>', 'write the losses, the rate and sample images there, for TensorBoard')
  .option('--resume', 'continue from the checkpoint, if there is one')
  .option('--checkpoint-seconds <seconds>', 'time between checkpoints', createNumberParser(0, 86_400), 60)
  .addOption(createKernelsOption('the fastest for the run'))
  .addOption(createForceOption())
  // Imported lazily, so that other commands do not load the trainer and the simulator.
  .action(async (options, command) => (await import('./action.ts')).runTraining(options, command));
