// Dawn needs a newer libstdc++ than RHEL 9 and its derivatives provide. `setup` installs one for the current user.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createCondaPrefix, getDriversDirectory, getLastErrorLine, installAtomically } from './software-driver.ts';

const PACKAGE = 'libstdcxx';
const LIBRARY = 'lib/libstdc++.so.6';

export function findInstalledLibstdcxx(): string | undefined {
  const library = join(getDriversDirectory(), PACKAGE, LIBRARY);
  return existsSync(library) ? library : undefined;
}

export async function installLibstdcxx(): Promise<void> {
  await installAtomically(PACKAGE, LIBRARY, (prefix) => createCondaPrefix(prefix, [PACKAGE])).catch((cause) => {
    throw new Error(
      `cannot install libstdc++ with micromamba (${getLastErrorLine(cause)}); install micromamba, or set LD_PRELOAD to the libstdc++.so.6 of GCC 12 or later`,
      { cause },
    );
  });
}

/**
 * If `setup` installed a libstdc++, re-executes this process with it in LD_PRELOAD. Node has already loaded the
 * system's version, and a process cannot load two.
 */
export function restartWithInstalledLibstdcxx(): void {
  const library = findInstalledLibstdcxx();
  const { LD_PRELOAD = '' } = process.env;
  if (!library || LD_PRELOAD.includes('libstdc++')) return;
  const [, ...programArguments] = process.argv;
  // Node has replaced bytes that are not UTF-8, so such an argument cannot be passed on.
  if (programArguments.some((argument) => argument.includes('\uFFFD'))) return;
  process.execve?.(process.execPath, [process.execPath, ...process.execArgv, ...programArguments], {
    ...process.env,
    LD_PRELOAD: `${library} ${LD_PRELOAD}`.trim(),
  });
}
