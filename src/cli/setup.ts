import { getErrorMessage } from '../data/schema.ts';
import { DawnLoadError, loadDawn } from '../node/dawn-loader.ts';
import { findInstalledLibstdcxx, installLibstdcxx, restartWithInstalledLibstdcxx } from '../node/libstdcxx.ts';
import { checkWritableDirectory } from '../node/output-paths.ts';
import { hasAdapter } from '../node/quiet-dawn.ts';
import {
  DRIVER_NAMES,
  getDriversDirectory,
  installSoftwareDriver,
  listInstalledDrivers,
} from '../node/software-driver.ts';
import { readCapabilities } from '../runtime/capabilities.ts';
import { openChosenDevice } from './adapter.ts';
import { type CommonOptions, createChoiceOption, defineCommand } from './options.ts';
import { logMessage, printResult } from './output.ts';

async function announceInstallation(description: string): Promise<void> {
  await checkWritableDirectory(getDriversDirectory()).catch((error) => {
    throw new Error(`${getErrorMessage(error)}; set SPECKLESS_HOME to a writable directory`);
  });
  logMessage(`Installing ${description}...`);
}

async function installDriver(driver: string | undefined) {
  await announceInstallation('a software driver, which runs WebGPU on the CPU');
  return installSoftwareDriver(driver);
}

/** If Dawn fails to load only because libstdc++ is too old, installs a newer one and restarts the process. */
async function ensureDawnLoads(): Promise<void> {
  try {
    loadDawn();
  } catch (error) {
    if (error instanceof DawnLoadError && error.needsLibstdcxx && !findInstalledLibstdcxx()) {
      await announceInstallation('a newer libstdc++, which Dawn needs');
      await installLibstdcxx();
      restartWithInstalledLibstdcxx();
    }
    throw error;
  }
}

export const setupCommand = defineCommand(
  'setup',
  'if there is no adapter, install a software driver for this user',
  'setup',
)
  .addOption(createChoiceOption('--driver <name>', 'install this driver even if an adapter exists', DRIVER_NAMES))
  .action(async (options: CommonOptions & { driver?: string }) => {
    await ensureDawnLoads();
    const isInstalled = listInstalledDrivers().some(({ name }) => name === (options.driver ?? name));
    const needsDriver = !isInstalled && (options.driver !== undefined || !hasAdapter());
    const installed = needsDriver ? await installDriver(options.driver) : undefined;
    const { name } = readCapabilities(await openChosenDevice(options));
    printResult(options, { adapter: name, installed: installed?.name ?? null }, `Adapter ready: ${name}`);
  });
