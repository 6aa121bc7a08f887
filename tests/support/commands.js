// Runs commands inside the test process, on one shared device, with file system errors injected.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { onTestFinished, vi } from 'vitest';
import { beamformCommand } from '../../src/cli/beamform/command.ts';
import { despeckleCommand } from '../../src/cli/despeckle/command.ts';
import { evaluateCommand } from '../../src/cli/evaluate/command.ts';
import { exportCommand } from '../../src/cli/export/command.ts';
import { noiseCommand } from '../../src/cli/noise/command.ts';
import { reproduceCommand } from '../../src/cli/reproduce.ts';
import { simulateCommand } from '../../src/cli/simulate/command.ts';
import { trainCommand } from '../../src/cli/train/command.ts';
import { createWorkspace } from './cli.js';

const state = vi.hoisted(() => ({
  callCounts: {},
  fault: undefined,
  messages: [],
  result: undefined,
  stop: undefined,
}));

vi.mock('../../src/cli/adapter.ts', async () => {
  const { fullDevice } = await import('./gpu.js');
  return {
    async openChosenDevice() {
      state.callCounts.device = (state.callCounts.device ?? 0) + 1;
      if (state.fault?.operation === 'device') throw new Error('injected: no adapter');
      return fullDevice;
    },
  };
});
vi.mock('../../src/cli/signals.ts', () => ({ createStopSignal: () => state.stop.signal }));
vi.mock('../../src/cli/output.ts', async (importOriginal) => ({
  ...(await importOriginal()),
  logMessage: (message) => state.messages.push(message),
  logWarning: (file, warning) => state.messages.push(`${file}: ${warning}`),
  printResult: (_options, result, text) => Object.assign(state, { result: { ...result, text } }),
  ProgressLine: class {
    show() {}
    end() {}
  },
}));
vi.mock('node:fs/promises', async (importOriginal) => {
  const actual = await importOriginal();
  const wrapCall =
    (operation, call) =>
    async (...args) => {
      const callIndex = state.callCounts[operation] ?? 0;
      state.callCounts[operation] = callIndex + 1;
      const { fault } = state;
      if (fault?.operation === operation && callIndex >= fault.callIndex) {
        if (fault.code !== 'SIGINT') throw Object.assign(new Error(`injected ${fault.code}`), { code: fault.code });
        state.stop.abort(new Error('injected stop'));
      }
      return call(...args);
    };
  async function open(path, flags, mode) {
    if (flags !== 'wx') return actual.open(path, flags, mode);
    const handle = await wrapCall('create', actual.open)(path, flags, mode);
    for (const operation of ['write', 'datasync'])
      handle[operation] = wrapCall(operation, handle[operation].bind(handle));
    return handle;
  }
  return { ...actual, open, rename: wrapCall('rename', actual.rename) };
});

const program = new Command().exitOverride();
for (const command of [
  ...[beamformCommand, despeckleCommand, evaluateCommand, exportCommand],
  ...[noiseCommand, reproduceCommand, simulateCommand, trainCommand],
]) {
  program.addCommand(command.copyInheritedSettings(program));
}

/**
 * Returns the command's `--json` result and text, its `messages`, and its `error` message if it failed. From call
 * `fault.callIndex` on, `fault.operation` fails with `fault.code`; the code SIGINT stops the job instead.
 */
export async function runCommand(commandLine, fault) {
  Object.assign(state, { callCounts: {}, fault, messages: [], result: undefined, stop: new AbortController() });
  const error = await program.parseAsync(commandLine.split(' '), { from: 'user' }).then(
    () => undefined,
    ({ message }) => message,
  );
  state.fault = undefined;
  return { ...state.result, error, messages: state.messages, callCounts: state.callCounts };
}

export async function writeFiles(contentsByPath) {
  for (const [path, contents] of Object.entries(contentsByPath)) {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, await contents);
  }
}

/** Makes a new temporary directory the working directory until the test ends. */
export async function enterWorkspace(contentsByPath = {}) {
  const [commandWorkspace, originalDirectory] = [createWorkspace(), process.cwd()];
  process.chdir(commandWorkspace.directory);
  onTestFinished(() => process.chdir(originalDirectory));
  await writeFiles(contentsByPath);
  return commandWorkspace;
}

/** Returns the contents of every file under `directory`, hidden ones included, by relative path. */
export function readTree(directory) {
  const names = fs.existsSync(directory) ? fs.readdirSync(directory, { recursive: true }) : [];
  return Object.fromEntries(
    names
      .filter((name) => fs.statSync(join(directory, name)).isFile())
      .map((name) => [name.replaceAll('\\', '/'), fs.readFileSync(join(directory, name), 'base64')]),
  );
}
