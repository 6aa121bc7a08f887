import { createForceOption, defineCommand, parseSampleRange } from '../options.ts';

export const noiseCommand = defineCommand(
  'noise',
  "estimate an OCT scan's noise level, for each of its frames",
  'noise bscan.tif --regions regions.png',
)
  .argument('<file>', 'an image or a stack')
  .option('--range <black,white>', 'the stored values of black and white (default: from the file)', parseSampleRange)
  .option('--noise-image <file>', "also write the paper's noise image, in 8 bits")
  .option('--regions <file>', 'also write a mask of the homogeneous tiles that were measured')
  .option('--model <file>', 'an ensemble from "train --network ensemble"', 'oct-noise')
  .addOption(createForceOption())
  // Imported lazily, so that other commands do not load the OCT kernels.
  .action(async (file, options, command) => (await import('./action.ts')).runNoise(file, options, command));
