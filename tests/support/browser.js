import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { preview } from 'vite';

/** SPECKLESS_CHROMIUM, or the first on the PATH. */
export const CHROMIUM =
  process.env.SPECKLESS_CHROMIUM ??
  process.env.PATH.split(delimiter)
    .flatMap((directory) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(directory, name)))
    .find(existsSync);

const OFFLINE = ['--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'];
const WEBGPU = ['--enable-unsafe-webgpu', '--enable-features=Vulkan'];
/** A canvas can display WebGPU's output only if the compositor runs on the same driver. */
const SWIFTSHADER = ['--use-vulkan=swiftshader', '--use-angle=swiftshader', '--use-webgpu-adapter=swiftshader'];

/** Headless Chromium with WebGPU, on its bundled software adapter unless `software` is false. */
export const launchChromium = ({ software = true, extraArgs = [] } = {}) =>
  chromium.launch({
    executablePath: CHROMIUM,
    args: [...OFFLINE, ...WEBGPU, ...(software ? SWIFTSHADER : ['--use-angle=vulkan']), ...extraArgs],
  });

/** Serves a directory of built files on the loopback interface. */
export async function serveDirectory(directory) {
  const server = await preview({
    configFile: false,
    logLevel: 'silent',
    appType: 'mpa',
    build: { outDir: directory },
    preview: { host: '127.0.0.1', port: 0 },
  });
  return { url: server.resolvedUrls.local[0], close: () => server.close() };
}
