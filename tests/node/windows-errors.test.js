// The errors that Windows gives for ordinary file operations, injected on any platform.
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { tryLock } from 'fs-native-extensions';
import { afterEach, expect, test, vi } from 'vitest';
import { fileStore } from '../../src/node/files.ts';
import { runWithOutputs } from '../../src/node/output-locks.ts';
import { checkOutput } from '../../src/node/output-paths.ts';
import { createWorkspace } from '../support/cli.js';

vi.mock('node:fs', { spy: true });
vi.mock('node:fs/promises', { spy: true });
vi.mock('fs-native-extensions', () => ({ tryLock: vi.fn(() => true), unlock() {} }));
vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));
afterEach(() => {
  vi.resetAllMocks();
  vi.restoreAllMocks();
});

const createError = (code) => Object.assign(new Error(code), { code });
const throwError = (code) => () => {
  throw createError(code);
};
const mockWindows = () => vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');

test('a rename is retried while another program has the file open', async () => {
  const path = createWorkspace().path('a');
  mockWindows();
  for (const code of ['EPERM', 'EACCES', 'EBUSY']) rename.mockRejectedValueOnce(createError(code));
  await fileStore.write(path, 'new');
  expect(readFileSync(path, 'utf8')).toBe('new');

  rename.mockRejectedValue(createError('EPERM'));
  await expect(fileStore.write(path, 'newer')).rejects.toThrow(`${path}: EPERM`);
  expect(readFileSync(path, 'utf8')).toBe('new');
});

test('EBUSY from a lock means that another run holds it', async () => {
  tryLock.mockImplementation(throwError('EBUSY'));
  const job = { inputs: [], outputs: [createWorkspace().path('a')] };
  await expect(runWithOutputs(job, async () => {})).rejects.toThrow('another run is writing it');
});

test("an output may be in a directory that cannot be passed to mkdir, as a drive's root", async () => {
  const path = createWorkspace().path('a');
  mkdirSync.mockImplementation(throwError('EPERM'));
  await runWithOutputs({ inputs: [], outputs: [path] }, () => fileStore.write(path, 'new'));
  expect(readFileSync(path, 'utf8')).toBe('new');
});

test('file ids that are equal as doubles are distinguished', async () => {
  const paths = ['input', 'output'].map(createWorkspace().path);
  for (const path of paths) writeFileSync(path, '');
  const { statSync: actualStat } = await vi.importActual('node:fs');
  statSync.mockImplementation((path, options) => {
    const [stats, ino] = [actualStat(path, options), 2n ** 60n + BigInt(paths.indexOf(path))];
    return stats && Object.assign(stats, { ino: options?.bigint ? ino : Number(ino) });
  });
  await checkOutput(paths[1], { force: true, inputs: [paths[0]] });
  await expect(checkOutput(paths[0], { force: true, inputs: [paths[0]] })).rejects.toThrow('is an input');
});
