// Dawn's binary is loaded on first use, so that everything without a GPU job works on systems that cannot load it.
import { createRequire } from 'node:module';
import { getErrorMessage } from '../data/schema.ts';
import { GpuError } from '../runtime/errors.ts';
import { findInstalledLibstdcxx } from './libstdcxx.ts';

type Dawn = typeof import('webgpu');

/**
 * The host properties that select a remedy for a load failure. `glibcVersion` is undefined except on Linux with glibc.
 */
export interface Host {
  platform: string;
  arch: string;
  glibcVersion?: string;
  installedLibstdcxx?: string;
}

export class DawnLoadError extends GpuError {
  /** Whether the cause is an old libstdc++, which `speckless setup` can replace. */
  needsLibstdcxx = false;
}

const MIN_GLIBC = '2.34';
const CONTAINER_REMEDY = 'use a newer distribution, or a container such as Debian 12 under Apptainer or Docker';

function chooseRemedy(message: string, { platform, arch, glibcVersion, installedLibstdcxx }: Host) {
  if (/Cannot find (module|package) 'webgpu'/.test(message))
    return 'the package webgpu is missing; reinstall speckless';
  if (/Cannot find module/.test(message)) {
    return `the package webgpu has no binary for ${platform} on ${arch}; use x64 or arm64 Linux, macOS or Windows`;
  }
  if (platform === 'win32' && /could not be found|initialization routine failed/.test(message)) {
    return `Dawn needs the Microsoft Visual C++ Redistributable; install https://aka.ms/vc14/vc_redist.${arch}.exe`;
  }
  if (platform === 'darwin' && /Symbol not found|newer than running OS/i.test(message)) {
    return 'Dawn needs macOS 15 or later; update macOS';
  }
  if (platform !== 'linux') return undefined;
  // The dynamic linker names only the first missing version, which may be libstdc++'s even where glibc is too old.
  if (!glibcVersion || glibcVersion.localeCompare(MIN_GLIBC, 'en', { numeric: true }) < 0) {
    return `Dawn needs glibc ${MIN_GLIBC} or later, and this system has ${glibcVersion ?? 'no glibc'}; ${CONTAINER_REMEDY}`;
  }
  if (!/GLIBCXX_|CXXABI_/.test(message)) return undefined;
  const action = installedLibstdcxx ? `set LD_PRELOAD=${installedLibstdcxx}` : 'run "speckless setup" to install it';
  return `Dawn needs the libstdc++ of GCC 12 or later; ${action}`;
}

export function explainLoadFailure(cause: unknown, host: Host): DawnLoadError {
  const message = getErrorMessage(cause);
  const remedy = chooseRemedy(message, host) ?? message.split(/\r?\n/)[0];
  const error = new DawnLoadError(`Dawn, the WebGPU library, does not load: ${remedy}`, { cause });
  error.needsLibstdcxx = remedy?.includes('libstdc++ of GCC') ?? false;
  return error;
}

function describeHost(): Host {
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const { platform, arch } = process;
  return { platform, arch, glibcVersion: header.glibcVersionRuntime, installedLibstdcxx: findInstalledLibstdcxx() };
}

/** Loads Dawn's native addon. On failure, throws a `DawnLoadError` whose one-line message gives the remedy. */
export function loadDawn(): Dawn {
  try {
    return createRequire(import.meta.url)('webgpu');
  } catch (cause) {
    throw explainLoadFailure(cause, describeHost());
  }
}
