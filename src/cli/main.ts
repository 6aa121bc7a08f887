#!/usr/bin/env node
import { setImmediate } from 'node:timers/promises';
import { Command, CommanderError } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { getErrorMessage } from '../data/schema.ts';
import { createFileError } from '../node/file-errors.ts';
import { restartWithInstalledLibstdcxx } from '../node/libstdcxx.ts';
import { getArguments } from '../node/system-path.ts';
import { beamformCommand } from './beamform/command.ts';
import { despeckleCommand } from './despeckle/command.ts';
import { evaluateCommand } from './evaluate/command.ts';
import { exportCommand } from './export/command.ts';
import { infoCommand } from './info.ts';
import { noiseCommand } from './noise/command.ts';
import { joinLines, logMessage } from './output.ts';
import { reproduceCommand } from './reproduce.ts';
import { setupCommand } from './setup.ts';
import { StoppedError } from './signals.ts';
import { simulateCommand } from './simulate/command.ts';
import { trainCommand } from './train/command.ts';

restartWithInstalledLibstdcxx();

const program = new Command('speckless')
  .description('Simulates, beamforms and despeckles ultrasound, and despeckles OCT, on the GPU.')
  .version(packageJson.version)
  .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'speckless:')) })
  .exitOverride();
for (const command of [
  despeckleCommand,
  noiseCommand,
  simulateCommand,
  beamformCommand,
  trainCommand,
  evaluateCommand,
  reproduceCommand,
  exportCommand,
  infoCommand,
  setupCommand,
]) {
  program.addCommand(command.copyInheritedSettings(program));
}

// With a listener, a write that exceeds `ulimit -f` fails with EFBIG instead of terminating the process.
process.on('SIGXFSZ', () => {});

let hasFailed = false;

/** Logs only the first failure, because a failed write of raw frames rejects the job and also emits a stream error. */
function reportFailure(error: unknown): void {
  if (hasFailed) return;
  hasFailed = true;
  logMessage(`speckless: ${joinLines(getErrorMessage(error))}`);
  process.exitCode = error instanceof StoppedError ? error.exitCode : 1;
}

// EPIPE is not a failure: a reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') reportFailure(createFileError('stdout', error));
});

// stderr carries only diagnostics, so a job continues when it is closed or full.
process.stderr.on('error', () => {});

try {
  await program.parseAsync(getArguments(), { from: 'user' });
  // A failed write to stdout emits its error on a later tick.
  await setImmediate();
  // An explicit exit skips the finalizers of Dawn's objects, which take a tenth of a single-image run.
  if (process.stdout.writableLength + process.stderr.writableLength === 0) process.exit();
} catch (error) {
  if (!(error instanceof CommanderError)) reportFailure(error);
  else if (error.exitCode !== 0) process.exitCode = 2;
}
