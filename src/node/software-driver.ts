import { execFile } from 'node:child_process';
import { existsSync, globSync } from 'node:fs';
import { mkdir, mkdtempDisposable, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { getErrorMessage } from '../data/schema.ts';

const runProgram = promisify(execFile);

/** A Vulkan driver for the CPU, and the loader that Dawn needs to reach any driver. */
export interface SoftwareDriver {
  name: string;
  manifest: string;
  loader: string;
}

interface Installer {
  name: string;
  client: string;
  /** `library` and `loader` are relative to the installation directory. */
  library: string;
  loader: string;
  unpack(directory: string): Promise<unknown>;
}

const MANIFEST = 'speckless_icd.json';

/** A package manager prints the cause of its failure last. */
export const getLastErrorLine = (error: unknown) => getErrorMessage(error).trim().split('\n').at(-1);

export const createCondaPrefix = (prefix: string, packages: string[]) =>
  runProgram('micromamba', [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    prefix,
    '--override-channels',
    '--channel',
    'conda-forge',
    ...packages,
  ]);

// Fastest first. Debian 12's own lavapipe is too old for Dawn, so apt supplies Chromium's SwiftShader.
const INSTALLERS: Installer[] = [
  {
    name: 'lavapipe',
    client: 'micromamba',
    library: 'lib/libvulkan_lvp.so',
    loader: 'lib/libvulkan.so.1',
    unpack: (directory) => createCondaPrefix(directory, ['mesa-lavapipe=26', 'libvulkan-loader']),
  },
  {
    name: 'swiftshader',
    client: 'apt-get',
    library: 'usr/lib/chromium/libvk_swiftshader.so',
    loader: 'usr/lib/chromium/libvulkan.so.1',
    async unpack(directory) {
      // Private package lists need no root access, and work even if the system's lists were never fetched.
      const aptDirectory = join(directory, 'apt');
      await mkdir(join(aptDirectory, 'lists', 'partial'), { recursive: true });
      const options = ['-qq', `-oDir::State::Lists=${join(aptDirectory, 'lists')}`, `-oDir::Cache=${aptDirectory}`];
      await runProgram('apt-get', [...options, 'update']);
      await runProgram('apt-get', [...options, 'download', 'chromium-common'], { cwd: aptDirectory });
      const archives = globSync('*.deb', { cwd: aptDirectory });
      await runProgram('dpkg-deb', ['--extract', ...archives, directory], { cwd: aptDirectory });
      await rm(aptDirectory, { recursive: true });
    },
  },
];

export const DRIVER_NAMES = INSTALLERS.map((installer) => installer.name);

export const getDriversDirectory = () =>
  process.env.SPECKLESS_HOME || join(process.env.XDG_DATA_HOME || join(homedir(), '.local', 'share'), 'speckless');

const locateDriver = ({ name, loader }: Installer): SoftwareDriver => ({
  name,
  manifest: join(getDriversDirectory(), name, MANIFEST),
  loader: join(getDriversDirectory(), name, loader),
});

/** The drivers that `setup` has installed for this user, fastest first. */
export const listInstalledDrivers = () => INSTALLERS.map(locateDriver).filter((driver) => existsSync(driver.manifest));

/**
 * Calls `unpack` on a temporary directory and renames that to `name`, so that an interrupted or concurrent setup never
 * leaves a partial installation. A complete installation contains `markerFile`.
 */
export async function installAtomically(
  name: string,
  markerFile: string,
  unpack: (directory: string) => Promise<unknown>,
): Promise<void> {
  await mkdir(getDriversDirectory(), { recursive: true });
  await using staging = await mkdtempDisposable(join(getDriversDirectory(), 'unpacking-'));
  try {
    await unpack(join(staging.path, name));
    await rename(join(staging.path, name), join(getDriversDirectory(), name));
  } catch (error) {
    if (!existsSync(join(getDriversDirectory(), name, markerFile))) throw error;
  }
}

async function installDriver(installer: Installer): Promise<SoftwareDriver> {
  await installAtomically(installer.name, MANIFEST, async (directory) => {
    await installer.unpack(directory);
    const ICD = { library_path: `./${installer.library}`, api_version: '1.3.0' };
    await writeFile(join(directory, MANIFEST), JSON.stringify({ file_format_version: '1.0.0', ICD }));
  });
  return locateDriver(installer);
}

/** Installs the first driver that this machine's package clients can supply, or the named one. Needs no root. */
export async function installSoftwareDriver(name?: string): Promise<SoftwareDriver> {
  if (process.platform !== 'linux')
    throw new Error("no WebGPU adapter was found; update this machine's graphics driver");
  const failures: string[] = [];
  for (const installer of INSTALLERS.filter((candidate) => (name ?? candidate.name) === candidate.name)) {
    try {
      return await installDriver(installer);
    } catch (error) {
      const isClientMissing = (error as NodeJS.ErrnoException).syscall === `spawn ${installer.client}`;
      failures.push(`${installer.client}: ${isClientMissing ? 'not found' : getLastErrorLine(error)}`);
    }
  }
  throw new Error(
    `cannot install a software driver (${failures.join('; ')}). Install your distribution's lavapipe and Vulkan loader: ` +
      'mesa-vulkan-drivers and libvulkan1 on Ubuntu, mesa-vulkan-drivers and vulkan-loader on Fedora, ' +
      'vulkan-swrast and vulkan-icd-loader on Arch',
  );
}
