// Installs the package as a user would, in empty directories outside the checkout.
import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'vite';
import { expect, onTestFinished, test } from 'vitest';
import { despeckleImage, readImage, writeImage } from '../../src/node/index.ts';
import { CHROMIUM, launchChromium, serveDirectory } from './browser.js';
import { baselineDevice, computeMaxDifference } from './gpu.js';
import { requireOrSkip } from './required.js';
import { runProgram } from './snippets.js';

const sample = await readImage('examples/sample.png');
const scan = { ...sample, height: 64, data: sample.data.slice(150 * sample.width, 214 * sample.width) };
const { data: expected } = await despeckleImage(baselineDevice, scan);

/** Copies the files that git does not ignore. Packing rebuilds, so it must not run where other tests use the build. */
export async function copyCheckout(destination) {
  const listed = await runProgram('.', 'git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of listed.split('\0').filter(existsSync)) cpSync(file, join(destination, file));
}

/** Creates the directory `app`, with `scan.png` and the package that `specifier` names. */
export async function installPackage(app, specifier) {
  mkdirSync(app);
  writeFileSync(join(app, 'package.json'), '{ "private": true, "type": "module" }');
  await writeImage(join(app, 'scan.png'), scan);
  await runProgram(app, 'npm', [
    'install',
    '--prefer-offline',
    '--no-audit',
    '--no-fund',
    '--allow-git=all',
    specifier,
  ]);
}

function expectDespeckled(data) {
  expect(data.length).toBe(expected.length);
  expect(computeMaxDifference(data, expected)).toBeLessThanOrEqual(1);
  expect(computeMaxDifference(data, scan.data)).toBeGreaterThan(30);
}

let browser;
export const closeBrowser = () => browser?.close();

/** Bundles a directory with Vite's defaults, and opens it. */
export async function openBundled(context, directory) {
  requireOrSkip(context, CHROMIUM, 'Chromium (set SPECKLESS_CHROMIUM)');
  browser ??= await launchChromium();
  await build({ root: directory, configFile: false, logLevel: 'error' });
  const [server, page] = await Promise.all([serveDirectory(join(directory, 'dist')), browser.newPage()]);
  onTestFinished(() => Promise.all([page.close(), server.close()]));
  page.setDefaultTimeout(150_000);
  await page.goto(server.url);
  return page;
}

/** Defines a test of each interface of the package that is installed in `app`. */
export function defineInterfaceTests(app) {
  test('on the command line', async () => {
    await runProgram(app, 'npx', ['--no', 'speckless', 'despeckle', 'scan.png', '-o', 'command.png']);
    expectDespeckled((await readImage(join(app, 'command.png'))).data);
  });

  test('in a Node script', async () => {
    cpSync('examples/despeckle.js', join(app, 'despeckle.js'));
    await runProgram(app, process.execPath, ['despeckle.js', 'scan.png', 'script.png']);
    expectDespeckled((await readImage(join(app, 'script.png'))).data);
  });

  test('in a browser, bundled with Vite', async (context) => {
    mkdirSync(join(app, 'page'));
    const script = `import { despeckleImage } from 'speckless';
      window.despeckle = async (image) => {
        const device = await (await navigator.gpu.requestAdapter()).requestDevice();
        return [...(await despeckleImage(device, { ...image, data: Uint8Array.from(image.data) })).data];
      };`;
    writeFileSync(join(app, 'page/index.html'), `<script type="module">${script}</script>`);
    const page = await openBundled(context, join(app, 'page'));
    expectDespeckled(await page.evaluate((image) => window.despeckle(image), { ...scan, data: [...scan.data] }));
  });
}
