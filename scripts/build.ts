import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, resolve, sep } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import packageJson from '../package.json' with { type: 'json' };
import { createSetupJsonSchema } from './setup-schema.ts';
import { generateShaderModule } from './shaders/generate.ts';

writeFileSync('src/kernels/shaders.generated.ts', generateShaderModule(resolve('shaders')));

// As a module, the weights load the same way in Node and through any bundler.
mkdirSync('src/nn/models', { recursive: true });
for (const file of readdirSync('models').filter((name) => name.endsWith('.safetensors'))) {
  const module = `export const base64: string = '${readFileSync(`models/${file}`, 'base64')}';\n`;
  writeFileSync(`src/nn/models/${file.replace('.safetensors', '.generated.ts')}`, module);
}

// HDF5 loads these WebAssembly filters from h5wasm's in-memory file system.
const PLUGIN_PACKAGE = 'node_modules/h5wasm-plugins';
const hdf5Plugins = ['libH5Zblosc.so', 'libH5Zlzf.so'].map((name) => [
  name,
  readFileSync(`${PLUGIN_PACKAGE}/plugins/${name}`, 'base64'),
]);
writeFileSync(
  'src/formats/hdf5-plugins.generated.ts',
  `/*! h5wasm-plugins\n\n${readFileSync(`${PLUGIN_PACKAGE}/COPYING`, 'utf8')}\n*/\n` +
    `export const plugins: [name: string, base64: string][] = ${JSON.stringify(hdf5Plugins)};\n`,
);

const PROGRAMS = ['src/cli/main.ts', 'src/node/probe.ts', 'src/node/codec-worker.ts'];
/** Small packages that despeckling one image loads. Unbundled, they take longer to resolve and parse than to run. */
const BUNDLED = ['commander', 'crc-32', 'fast-png', 'p-map', 'pako', 'signal-exit', 'zod'];
const COMMON = {
  outdir: 'dist',
  outbase: 'src',
  bundle: true,
  format: 'esm',
  target: 'es2025',
} satisfies BuildOptions;

/** Marks the imports that match `filter` as external, and rewrites their paths with `rename`. */
const createExternalPlugin = (filter: RegExp, rename: (path: string) => string): Plugin => ({
  name: 'imported',
  setup: (builder) =>
    builder.onResolve({ filter }, ({ path }) => ({ path: rename(path).replace(/\.ts$/, '.js'), external: true })),
});

/** Concatenates the licence texts of the packages that contain `files`. */
function collectLicences(files: string[]): string {
  const directories = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const readLicence = (directory: string) =>
    readFileSync(`${directory}/${readdirSync(directory).find((name) => /^licen[cs]e/i.test(name))}`, 'utf8');
  return Array.from(directories, (directory) => `${basename(directory)}\n\n${readLicence(directory)}`).join('\n\n');
}

// Types take seconds to emit, so only `prepare` replaces them.
mkdirSync('dist', { recursive: true });
for (const name of readdirSync('dist').filter((entry) => entry !== 'types'))
  rmSync(`dist/${name}`, { recursive: true });

// The library keeps a module for each source file, so that an app's bundler can drop whatever it does not use.
const modules = readdirSync('src', { recursive: true, encoding: 'utf8' })
  .map((file) => `src/${file.replaceAll(sep, '/')}`)
  .filter((file) => /(?<!\.d)\.ts$/.test(file) && !file.startsWith('src/cli/') && !PROGRAMS.includes(file));
await build({
  ...COMMON,
  entryPoints: modules.map((file) => resolve(file)),
  packages: 'external',
  external: ['#codecs/*'],
  plugins: [createExternalPlugin(/^\..*\.ts$/, (path) => path)],
});

// Programs are bundled, so that they start quickly. Each is one directory deep, and imports the library's weights.
const { metafile } = await build({
  ...COMMON,
  entryPoints: PROGRAMS,
  platform: 'node',
  mainFields: ['module', 'main'],
  external: ['#codecs/*', ...Object.keys(packageJson.dependencies).filter((name) => !BUNDLED.includes(name))],
  // Bundled CommonJS packages require Node's modules.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  splitting: true,
  chunkNames: 'chunks/[name]-[hash]',
  metafile: true,
  plugins: [
    createExternalPlugin(/\/models\/.*\.generated\.ts$/, (path) => `../nn/models/${basename(path)}`),
    createExternalPlugin(/\/hdf5-plugins\.generated\.ts$/, (path) => `../formats/${basename(path)}`),
  ],
});
writeFileSync('dist/chunks/LICENSES.txt', collectLicences(Object.keys(metafile.inputs)));
writeFileSync('dist/setup.schema.json', `${JSON.stringify(createSetupJsonSchema(), null, 2)}\n`);

// Imported last, because it loads the shader module that was written above.
(await import('./wgsl/write.ts')).writePlainWgsl('dist/wgsl');
