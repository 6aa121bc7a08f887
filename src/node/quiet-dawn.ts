// Dawn writes warnings directly to stderr. These functions suppress them in the command line's output.
import { spawnSync } from 'node:child_process';
import { closeSync, existsSync, openSync } from 'node:fs';
import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { listInstalledDrivers } from './software-driver.ts';

/** The benchmark runs this module from its TypeScript source. */
const PROBE_URL = new URL(`../node/probe${extname(import.meta.url)}`, import.meta.url);

/** Probes for an adapter in a child process, which discards Dawn's warnings about missing drivers. */
export const hasAdapter = () =>
  spawnSync(process.execPath, [fileURLToPath(PROBE_URL)], { stdio: 'ignore' }).status === 0;

/** A cheap heuristic. If it returns true, the child process of `hasAdapter` can be skipped. */
export const isAdapterLikely = () =>
  process.platform !== 'linux' ||
  (!process.env.VK_DRIVER_FILES &&
    !process.env.VK_ICD_FILENAMES &&
    (listInstalledDrivers().length > 0 || existsSync('/dev/dri')));

const STDERR = 2;

/** Loads `dup` and `dup2`, which Node's API lacks. Returns undefined if FFI is disabled or the C library lacks them. */
function loadDescriptorFunctions() {
  const { emitWarning } = process;
  // Loading node:ffi would print an ExperimentalWarning on stderr.
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule('node:ffi').dlopen(null, {
      dup: { arguments: ['i32'], return: 'i32' },
      dup2: { arguments: ['i32', 'i32'], return: 'i32' },
    }).functions;
  } catch {
    return undefined;
  } finally {
    process.emitWarning = emitWarning;
  }
}

/**
 * Discards stderr during `callback`, to hide Dawn's warnings about limits. A redirected stderr keeps its file offset.
 */
export async function suppressDawnWarnings<Result>(callback: () => Promise<Result>): Promise<Result> {
  const libc = loadDescriptorFunctions();
  const savedDescriptor = libc?.dup(STDERR) ?? -1;
  if (!libc || savedDescriptor < 0) return callback();
  const nullDescriptor = openSync('/dev/null', 'w');
  // Node chooses the stream type of process.stderr on first use, which must see the real descriptor.
  process.stderr.write('');
  libc.dup2(nullDescriptor, STDERR);
  closeSync(nullDescriptor);
  try {
    return await callback();
  } finally {
    libc.dup2(savedDescriptor, STDERR);
    closeSync(savedDescriptor);
  }
}
