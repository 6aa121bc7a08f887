// Runs the kernel tests on lavapipe and SwiftShader, with bounds checks on and off.
// Usage: npm run test:drivers -- [TEST_FILE...]
import { execFileSync, spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { DRIVER_NAMES, installedDrivers } from '../../dist/node/software-driver.js';

const KERNEL_TESTS = [
  'kernels/kernels',
  'kernels/matrix-tiles',
  'despeckle/classical',
  'despeckle/frames',
  'beamform/beamform',
  'sim/echo',
  'sim/phantom',
  'sim/speckle',
  'oct/oct',
];
/** SwiftShader is several times slower than lavapipe, for which the default test timeout is set. */
const TIMEOUT = '--testTimeout=900000';
const files = process.argv.length > 2 ? process.argv.slice(2) : KERNEL_TESTS.map((name) => `tests/${name}.test.js`);

const findDriver = (driver) => installedDrivers().find(({ name }) => name === driver);
const userDrivers = DRIVER_NAMES.map(findDriver);
// A missing driver is installed here, so that the user's installed drivers are unchanged.
process.env.SPECKLESS_HOME = resolve('out/drivers');

const outcomes = DRIVER_NAMES.flatMap((driver, index) => {
  if (!userDrivers[index])
    execFileSync(process.execPath, ['dist/cli/main.js', 'setup', '--driver', driver], { stdio: 'inherit' });
  const { manifest } = userDrivers[index] ?? findDriver(driver);
  return ['on', 'off'].map((checks) => {
    // SwiftShader has no subgroup matrices, so those tests must be allowed to skip.
    const env = {
      ...process.env,
      VK_DRIVER_FILES: manifest,
      SPECKLESS_TEST_BOUNDS_CHECKS: checks,
      SPECKLESS_REQUIRE_ALL: '',
    };
    const { status } = spawnSync(process.execPath, ['node_modules/vitest/vitest.mjs', 'run', TIMEOUT, ...files], {
      env,
      stdio: 'inherit',
    });
    return { driver, checks, passed: status === 0 };
  });
});
console.table(outcomes);
process.exitCode = outcomes.every(({ passed }) => passed) ? 0 : 1;
