import type { Command } from 'commander';
import { imagingSchema } from '../../beamform/options.ts';
import { readChannelData, readSetup } from '../../node/acoustic-files.ts';
import { runWithOutputs } from '../../node/output-locks.ts';
import { getExtension } from '../options.ts';
import { logWarning, printResult } from '../output.ts';
import { writeImages } from './images.ts';
import type { JobOutcome, Options } from './job.ts';
import { findUsageError } from './usage.ts';

async function beamformFile(file: string, options: Options): Promise<JobOutcome> {
  const setup = options.setup === undefined ? undefined : await readSetup(options.setup);
  const { recording, transmits, firstSampleUs, centerMhz: centerMHz } = options;
  const data = await readChannelData(file, setup, { recording, transmits, firstSampleUs, centerMHz });
  for (const warning of data.warnings) logWarning(file, warning);

  const imagingFlags = Object.entries(options).filter(([key]) => key in imagingSchema.shape);
  const job = { file, data, options, imaging: { ...setup?.imaging, ...Object.fromEntries(imagingFlags) } };
  // Imported lazily, so that plain beamforming does not load the despeckler or the report.
  if (options.doppler) return (await import('./doppler.ts')).writeDoppler(job);
  if (getExtension(options.output) === '.html') return (await import('./comparison.ts')).writeComparison(job);
  return writeImages(job);
}

export async function runBeamform(file: string, options: Options, command: Command): Promise<void> {
  const usageError = findUsageError(options, command);
  if (usageError) command.error(`error: ${usageError}`);
  const job = { inputs: [file, options.setup], outputs: [options.output], force: options.force };
  const { result, text } = await runWithOutputs(job, () => beamformFile(file, options));
  printResult(options, result, text);
}
