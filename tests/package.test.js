// Installs the package from a tarball, in an empty directory outside the checkout.
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build as esbuild } from 'esbuild';
import { publint } from 'publint';
import { build } from 'vite';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { decodePng } from '../src/formats/images/png-codec.ts';
import * as kernels from '../src/kernels.ts';
import * as library from '../src/node/index.ts';
import { computeMaxDifference } from './support/gpu.js';
import { closeBrowser, copyCheckout, defineInterfaceTests, installPackage, openBundled } from './support/package.js';
import { extractBlocks, runBlock, runProgram } from './support/snippets.js';

const { readImage, readModel } = library;
const root = mkdtempSync(join(tmpdir(), 'speckless-package-'));
const app = join(root, 'app');
const resolveTool = (name) => resolve('node_modules/.bin', name);

let tarball;

beforeAll(async () => {
  const source = join(root, 'source');
  await copyCheckout(source);
  symlinkSync(resolve('node_modules'), join(source, 'node_modules'));
  tarball = join(source, (await runProgram(source, 'npm', ['pack', '--silent'])).trim());
  await installPackage(app, tarball);
}, 600_000);

afterAll(async () => {
  await closeBrowser();
  rmSync(root, { recursive: true });
});

describe('the installed package despeckles', () => defineInterfaceTests(app));

describe('the tarball', () => {
  const examples = join(app, 'node_modules/speckless/examples');

  test('passes publint and attw', async () => {
    const { messages } = await publint({ pack: { tarball: new Uint8Array(readFileSync(tarball)).buffer } });
    expect(messages).toEqual([]);
    await runProgram(app, resolveTool('attw'), [tarball, '--profile', 'esm-only', '--no-definitely-typed']);
  });

  test.each([
    [
      'with the DOM library',
      ['--lib', 'esnext,dom'],
      'await createDespeckler(await (await navigator.gpu.requestAdapter())!.requestDevice(), size);\n(await openDevice()).queue.submit([]);',
    ],
    ['without the DOM library', ['--lib', 'esnext'], ''],
    [
      "with Node's types alone",
      ['--lib', 'esnext', '--types', 'node', '--typeRoots', resolve('node_modules/@types')],
      'await trainModel(await openDevice(), { signal: AbortSignal.timeout(1) });',
    ],
  ])('has types that TypeScript 7 accepts without skipLibCheck, %s', async (_, flags, statements) => {
    const typed = `import { createDespeckler, trainModel } from 'speckless';
      import { median } from 'speckless/kernels';
      import { openDevice } from 'speckless/node';
      export * as core from 'speckless/core';
      const size = { width: 1, height: 1 };
      ${statements}
      const clean: Uint8Array = await (await createDespeckler(await openDevice(), size)).run(new Uint8Array(1));
      // @ts-expect-error
      trainModel('no device', {});
      // @ts-expect-error
      median('no image');`;
    writeFileSync(join(app, 'typed.ts'), typed);
    const compiler = resolve('node_modules/typescript-7/bin/tsc');
    await runProgram(app, process.execPath, [
      compiler,
      '--noEmit',
      '--strict',
      '--module',
      'nodenext',
      ...flags,
      'typed.ts',
    ]);
  });

  test('bundles the despeckler in under 65.4 kB gzipped, with no Node module or codec', async () => {
    const input = join(app, 'despeckler.js');
    writeFileSync(input, "export { createDespeckler } from 'speckless';");
    const rolldownOptions = { input, preserveEntrySignatures: 'strict' };
    const { output } = await build({
      root: app,
      configFile: false,
      logLevel: 'error',
      build: { write: false, rolldownOptions },
    });
    // Lazily loaded chunks count too.
    const code = output.filter(({ moduleIds }) => !moduleIds.every((id) => /nn\/models\//.test(id)));
    const gzippedBytes = code.reduce((sum, chunk) => sum + gzipSync(chunk.code).length, 0);
    console.info(`The despeckler is ${gzippedBytes} bytes gzipped.`);
    expect(gzippedBytes).toBeLessThan(65_400);
    const ids = code.flatMap(({ moduleIds }) => moduleIds).filter((id) => id !== input && !id.startsWith('\0'));
    const packages = new Set(ids.map((id) => /.*node_modules\/([^/]+)/.exec(id)?.[1] ?? id));
    expect([...packages].sort()).toEqual(['crc-32', 'speckless', 'zod']);
    expect(ids.filter((id) => /dist\/(node|formats\/images)\//.test(id))).toEqual([]);
  });

  test('has entry points that esbuild bundles without configuration, warnings or the paper model', async () => {
    const contents = "export * as core from 'speckless/core'; export * as kernels from 'speckless/kernels';";
    const { warnings, metafile } = await esbuild({
      stdin: { contents, resolveDir: app },
      bundle: true,
      format: 'esm',
      write: false,
      metafile: true,
    });
    expect(warnings).toEqual([]);
    const modelNames = Object.keys(metafile.inputs).flatMap((file) => /nn\/models\/([^.]+)/.exec(file)?.[1] ?? []);
    expect(modelNames.sort()).toEqual(['default', 'oct', 'oct-noise']);
    expect(existsSync(join(app, 'node_modules/speckless/dist/wgsl/manifest.json'))).toBe(true);
  });

  test('runs the raw kernel example', async () => {
    expect(await runProgram(app, process.execPath, [join(examples, 'raw-kernel.js')])).toContain('is now 0 0 0 1 1');
  });

  test('runs the example that trains for a probe', async () => {
    await runProgram(app, process.execPath, [join(examples, 'train-probe.js'), '2', '2']);
    const { recipes } = await readModel(join(app, 'out/probe.safetensors'));
    expect(recipes.at(-1)).toMatchObject({ steps: 2, data: expect.stringMatching(/^2 simulated phantoms/) });
    const [before, after] = await Promise.all(
      ['before', 'after'].map((name) => readImage(join(app, `out/probe-${name}.png`))),
    );
    expect(computeMaxDifference(after.data, before.data)).toBeGreaterThan(30);
  });

  // The segmenter takes minutes to learn, which tests/platforms/segmenter.slow.js checks.
  test.for([
    ['segment-lesions.js', ['1', '3'], /on 1 unseen phantoms: (0\.\d+)/, [0, 1]],
    ['denoise-iq.js', ['60'], /unseen phantom: ([\d.]+) dB, from 4\.\d dB/, [6.5, 30]],
    ['fit-table.js', ['600'], /unseen rows: ([\d.]+)/, [0, 0.2]],
  ])('runs the network example %s, which is under 40 lines', async ([file, args, pattern, [low, high]]) => {
    const path = join(examples, file);
    expect(readFileSync(path, 'utf8').trimEnd().split('\n').length).toBeLessThan(40);
    const score = Number(pattern.exec(await runProgram(app, process.execPath, [path, ...args]))?.[1]);
    expect(score).toBeGreaterThanOrEqual(low);
    expect(score).toBeLessThan(high);
  });

  test('runs the render loop example', async (context) => {
    cpSync(join(examples, 'render-loop'), join(app, 'render-loop'), { recursive: true });
    const page = await openBundled(context, join(app, 'render-loop'));
    await page.waitForFunction(() => document.querySelector('output').value >= 2);
    const { width, height, channels, data } = decodePng(await page.locator('canvas').screenshot());
    const getGrey = (x, y) => data[(Math.round(y * height) * width + Math.round(x * width)) * channels];
    expect(getGrey(0.5, 0.1)).toBeGreaterThan(getGrey(0.5, 0.5) + 50);
  });

  test.each(['README.md', 'docs/embedding.md', 'docs/kernels.md', 'docs/your-own-network.md'].flatMap(extractBlocks))(
    'runs $name',
    (block) => runBlock(app, block),
  );
});

test('the API reference has every export; npm run docs rewrites it', () => {
  const pages = ['speckless', 'speckless.node', 'speckless.kernels'].map((name) =>
    readFileSync(`docs/api/${name}.md`, 'utf8'),
  );
  const headings = Array.from(pages.join('\n').matchAll(/^### ([\w\\]+)/gm), ([, name]) => name.replaceAll('\\', ''));
  expect(Object.keys({ ...library, ...kernels }).filter((name) => !headings.includes(name))).toEqual([]);
});
