// Runs the `sh` and `js` blocks of a page as a user would. docs/embedding.md states the rule.
import { execFile } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { PRESET_NAMES } from '../../src/sim/setup/presets.ts';
import { overrideSetup, SMALL_SETUP } from './acoustics.js';

const { scripts } = JSON.parse(readFileSync('package.json', 'utf8'));

/** Runs `program` in `cwd`, with the binaries of `app` on the PATH and without this process's npm settings. */
export async function runProgram(cwd, program, args, app = cwd) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(lifecycle|package|config_(local_)?prefix)|NODE_(?!COMPILE_CACHE))/.test(name),
    ),
  );
  env.PATH = [
    join(app, 'node_modules/.bin'),
    ...env.PATH.split(delimiter).filter((entry) => !entry.includes('node_modules')),
  ].join(delimiter);
  const { stdout } = await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

export const extractBlocks = (page) =>
  Array.from(readFileSync(page, 'utf8').matchAll(/^```(sh|js)\r?\n(.*?)^```/gms), ([, language, code], index) => ({
    name: `${page}, block ${index + 1}`,
    language,
    code,
  }));

const TINY_SETUP = overrideSetup(SMALL_SETUP, {
  receive: { depthMm: 9 },
  imaging: { xMm: [-2, 2], zMm: [3, 7], pixelMm: 0.03 },
  phantom: { xMm: [-2, 2], yMm: [-1, 1], zMm: [3, 7], inclusions: { count: 2 } },
});
const TINY_RECIPE = { batchSize: 2, cropPx: 32, validationBatches: 1 };
/** Matches the word that precedes an output file name. */
const OUTPUT_FLAG = /^(-o|--output|--side-by-side|>)$/;

/** For each file name suffix that a snippet may read, a function that creates such a file. */
const INPUT_WRITERS = {
  png: (path) => copyFileSync('examples/sample.png', path),
  json: (path) => writeFileSync(path, JSON.stringify(TINY_SETUP)),
  csv: (path) => writeFileSync(path, 'x_mm,z_mm,amplitude\n0,5,1\n'),
  uff: (path, runSpeckless) => runSpeckless('simulate', '--setup', 'tiny.json', '-o', path),
  ...Object.fromEntries(
    ['dcm', 'tif', 'nii', 'mp4'].map((extension) => [
      extension,
      (path, runSpeckless) => runSpeckless('despeckle', 'tiny.png', '--method', 'median', '--blend', '0', '-o', path),
    ]),
  ),
  '/': (path) => {
    mkdirSync(path);
    INPUT_WRITERS.png(join(path, 'scan.png'));
  },
};

function shrinkCommand(command) {
  const smallCommand = command
    .replace(/--(steps|phantoms|instances) \d+/g, '--$1 2')
    .replace(new RegExp(`--setup (${PRESET_NAMES.join('|')})(?= |$)`, 'g'), '--setup tiny.json');
  return smallCommand.startsWith('speckless train') ? `${smallCommand} --recipe tiny-recipe.json` : smallCommand;
}

const PRELUDE = `
import { openDevice } from 'speckless/node';
const device = await openDevice({ baseline: true, boundsChecks: true });
const [width, height] = [64, 48];
const { TEXTURE_BINDING, STORAGE_BINDING } = GPUTextureUsage;
const [source, target] = [0, 1].map(() =>
  device.createTexture({ size: [width, height], format: 'rgba8unorm', usage: TEXTURE_BINDING | STORAGE_BINDING }));
const frame = Uint8Array.from({ length: width * height }, (_, index) => (index * index) % 251);
const encoder = device.createCommandEncoder();
Object.assign(globalThis, { device, width, height, frame, source, target, encoder });
device.pushErrorScope('validation');
await import('./snippet.mjs');
const error = await device.popErrorScope();
if (error) throw new Error(error.message);
`;

/** `app` is a directory where the package is installed. */
export async function runBlock(app, { name, language, code }) {
  const directory = join(app, name.replace(/\W+/g, '-'));
  mkdirSync(directory);
  const runSpeckless = (...args) => runProgram(directory, 'speckless', args, app);
  INPUT_WRITERS.json(join(directory, 'tiny.json'));
  INPUT_WRITERS.png(join(directory, 'tiny.png'));
  writeFileSync(join(directory, 'tiny-recipe.json'), JSON.stringify(TINY_RECIPE));

  async function runWithInputs(names, callback) {
    const missing = names.filter((file) => !existsSync(join(directory, file)));
    for (const file of missing) await INPUT_WRITERS[/\/$|\w+$/.exec(file)[0]]?.(join(directory, file), runSpeckless);
    await callback();
    for (const file of missing) rmSync(join(directory, file), { recursive: true, force: true });
  }

  if (language === 'js') {
    writeFileSync(join(directory, 'snippet.mjs'), code);
    writeFileSync(join(directory, 'prelude.mjs'), PRELUDE);
    const inputFiles = Array.from(code.matchAll(/\b(?:read|open)\w*\('([\w.-]+)'/g), ([, file]) => file);
    return runWithInputs(inputFiles, () => runProgram(directory, process.execPath, ['prelude.mjs']));
  }
  for (const line of code.split(/\r?\n/)) {
    const [commands, comment = ''] = line.split(/(?:^|\s)#/);
    for (const command of commands.split('&&').map((entry) => entry.trim().replace(/^npx /, ''))) {
      const [program, ...words] = command.split(/\s+/);
      if (program === 'npm') {
        expect(['install', 'ci', ...Object.keys(scripts)], command).toContain(words[words[0] === 'run' ? 1 : 0]);
      } else if (program === 'speckless' && (words[0] === 'reproduce' || /minutes|hours/.test(comment))) {
        const help = await runSpeckless(words[0], '--help');
        expect(help).toContain(`Usage: speckless ${words[0]}`);
        for (const flag of command.match(/(?<= )--?[a-z][\w-]*/g) ?? []) expect(help.split(/[\s,]+/)).toContain(flag);
      } else if (program) {
        const inputFiles = words.filter(
          (word, index) => /^[\w-]+(\.\w+|\/)$/.test(word) && !OUTPUT_FLAG.test(words[index - 1]),
        );
        await runWithInputs(inputFiles, () =>
          runProgram(directory, 'bash', ['-o', 'pipefail', '-c', shrinkCommand(command)], app),
        );
      }
    }
  }
}
