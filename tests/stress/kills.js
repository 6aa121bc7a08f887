// Kills train, simulate and a directory despeckle at random moments, checks what is left, and lets reruns finish.
// Usage: npm run test:kills -- [KILLS_EACH]
import { deepStrictEqual, equal } from 'node:assert';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { decodeCheckpoint } from '../../dist/train/checkpoint.js';
import { Random } from '../../dist/util/random.js';

const KILL_COUNT = Number(process.argv[2] ?? 20);
const [MAIN, FIXTURES] = [resolve('dist/cli/main.js'), resolve('tests/fixtures/version-1')];
const root = mkdtempSync(join(tmpdir(), 'speckless-kills-'));
const random = new Random(1);
const RECIPE = { steps: 600, batchSize: 2, cropPx: 32, warmupSteps: 10, logEverySteps: 3, validationBatches: 1 };
writeFileSync(join(root, 'recipe.json'), JSON.stringify(RECIPE));

/** Each function returns the arguments that write to `directory`. `despeckle` filters the output of `simulate`. */
const JOBS = {
  simulate: (directory) => ['simulate', '--setup', join(FIXTURES, 'setup.json'), '--phantoms', '100', '-o', directory],
  train: (directory) => [
    ...['train', '--model', join(FIXTURES, 'model.safetensors'), '--recipe', 'recipe.json'],
    ...['--checkpoint-seconds', '0', '--resume', '-o', join(directory, 'model')],
  ],
  despeckle: (directory) => ['despeckle', 'simulate', '--mask', 'none', '-o', directory],
};

const readTree = (directory) =>
  Object.fromEntries(
    readdirSync(join(root, directory), { recursive: true }).map((name) => {
      const path = join(root, directory, name);
      return [name, statSync(path).isFile() && readFileSync(path, 'latin1')];
    }),
  );

/** Spawns a command. `working` resolves when it logs its adapter, before which it has written no output. */
function startCommand(args) {
  const child = spawn(process.execPath, [MAIN, ...args], { cwd: root, stdio: ['ignore', 'ignore', 'pipe'] });
  let stderr = '';
  const ended = once(child, 'close').then(([code, signal]) => ({ code, signal, stderr }));
  const adapterLogged = new Promise((onLogged) =>
    child.stderr.on('data', (text) => {
      stderr += text;
      if (/ing on /.test(stderr)) onLogged();
    }),
  );
  return { child, ended, working: Promise.race([adapterLogged, ended]) };
}

const parseWithoutHashes = (text) => ({ ...JSON.parse(text), hashes: undefined });

function checkUndamaged(tree, expectedTree) {
  for (const [name, contents] of Object.entries(tree)) {
    if (name.includes('.speckless')) continue;
    if (name.endsWith('.checkpoint')) decodeCheckpoint(Buffer.from(contents, 'latin1'));
    // Hashes are recorded only when a run ends.
    else if (name === 'manifest.json')
      deepStrictEqual(parseWithoutHashes(contents), parseWithoutHashes(expectedTree[name]));
    else if (name.endsWith('.jsonl')) equal(contents, expectedTree[name].slice(0, contents.length), name);
    else equal(contents, expectedTree[name], name);
  }
}

for (const [job, getArguments] of Object.entries(JOBS)) {
  const referenceRun = startCommand(getArguments(job));
  await referenceRun.working;
  const startMs = performance.now();
  const { code, stderr } = await referenceRun.ended;
  equal(code, 0, stderr);
  const [expectedTree, workMs] = [readTree(job), performance.now() - startMs];

  let [killCount, roundCount, partialFileCount] = [0, 0, 0];
  for (; killCount < KILL_COUNT; roundCount++) {
    const directory = `${job}-${roundCount}`;
    mkdirSync(join(root, directory));
    for (let finished = false; !finished;) {
      const { child, working, ended } = startCommand(getArguments(directory));
      if (killCount < KILL_COUNT)
        working.then(() => setTimeout(random.uniform(0, workMs / 3))).then(() => child.kill('SIGKILL'));
      const { code, signal, stderr } = await ended;
      const tree = readTree(directory);
      checkUndamaged(tree, expectedTree);
      if (signal) killCount++;
      else equal(code, 0, stderr);
      if (Object.keys(tree).some((name) => name.endsWith('.partial'))) partialFileCount++;
      // A model without a checkpoint is finished.
      finished = !signal || ('model' in tree && !existsSync(join(root, directory, 'model.checkpoint')));
      if (!signal) deepStrictEqual(tree, expectedTree);
    }
  }
  console.log(
    `${job}: ${killCount} kills, ${partialFileCount} of them with a file half written; ${roundCount} jobs matched the uninterrupted run`,
  );
}
rmSync(root, { recursive: true });
