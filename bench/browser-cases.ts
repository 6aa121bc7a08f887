// Jobs in headless Chromium, from typed arrays to typed arrays, timed within the page.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { JobRequest } from './browser-page.ts';
import type { BenchmarkCase, PrepareJob } from './types.ts';

/** If Node's adapter is a software one, Chromium uses its bundled software adapter, SwiftShader. */
const prepareInBrowser =
  (request: JobRequest, size: string): PrepareJob =>
  async ({ isSoftware, temporaryDirectory, onFinished }) => {
    // Imported lazily, so that they do not count towards other rows' memory.
    const { CHROMIUM, launchChromium, serveDirectory } = await import('../tests/support/browser.js');
    const { build } = await import('esbuild');
    if (!CHROMIUM) throw new Error('Chromium was not found on the PATH, and SPECKLESS_CHROMIUM is not set');
    await build({ entryPoints: ['bench/browser-page.ts'], bundle: true, format: 'esm', outdir: temporaryDirectory });
    writeFileSync(join(temporaryDirectory, 'index.html'), '<script type="module" src="browser-page.js"></script>');
    const [browser, server] = await Promise.all([
      launchChromium({ software: isSoftware }),
      serveDirectory(temporaryDirectory),
    ]);
    onFinished(() => Promise.all([browser.close(), server.close()]));
    const page = await browser.newPage();
    await page.goto(server.url);
    const { creationMs, isFallbackAdapter } = await page.evaluate((job) => globalThis.createJob(job), request);
    let coldMs: number | undefined;
    return {
      size: isFallbackAdapter ? `${size}, SwiftShader` : size,
      skipProfile: true,
      getExtraResults: () => ({ coldMs, peakMiB: undefined }),
      async run() {
        const ms = await page.evaluate(() => globalThis.timeJob());
        coldMs ??= creationMs + ms;
        return ms;
      },
    };
  };

const prepareDespeckling = (width: number, height: number) =>
  prepareInBrowser({ kind: 'despeckle', width, height }, `${width} × ${height}`);

export const BROWSER_CASES: BenchmarkCase[] = [
  { name: 'Chromium, default model, small', prepare: prepareDespeckling(250, 193) },
  { name: 'Chromium, default model', prepare: prepareDespeckling(502, 801) },
  { name: 'Chromium, default model, large', prepare: prepareDespeckling(2001, 1501), longRunning: 'CPU' },
  { name: 'Chromium, delay-and-sum', prepare: prepareInBrowser({ kind: 'beamform', frameCount: 1 }, '1 frame') },
  {
    name: 'Chromium, echoes',
    prepare: prepareInBrowser({ kind: 'simulate', scattererCount: 1000 }, '1,000 scatterers'),
  },
  { name: 'Chromium, training step', prepare: prepareInBrowser({ kind: 'train', batchSize: 2 }, '2 × 128²') },
];
