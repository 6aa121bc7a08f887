// docs/architecture.md, "Keeping tests fast", explains the projects.
import { globSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

const ROOT = import.meta.dirname;

/** Node loads these modules itself, because Vite's transform turns each use of an import into a getter call. */
const NATIVE_LOADING = { server: { deps: { external: [/\/(src\/.*\.ts|tests\/(reference|support)\/.*\.js)$/] } } };

/** A file belongs to the first project whose `pattern` matches its source. Projects start in this order. */
const PROJECTS = [
  { name: 'unoptimized', pattern: /^\/\/ @unoptimized-shaders/, env: { GALLIVM_PERF: 'nopt' }, ...NATIVE_LOADING },
  { name: 'mocked', pattern: /\bvi\.(mock|doMock)\(|support\/commands\.js/ },
  // The cost of spawning a process grows with the parent's memory, so these files do not share a worker.
  {
    name: 'isolated',
    pattern: /\bvi\.stub|node:child_process|support\/(browser|cli|snippets|writers)\.js/,
    ...NATIVE_LOADING,
  },
  { name: 'shared', pattern: /^/, isolate: false, ...NATIVE_LOADING },
];

const filesByProject = Map.groupBy(
  globSync('tests/**/*.test.js', { cwd: ROOT }).map((file) => file.replaceAll('\\', '/')),
  (file) => {
    const source = readFileSync(join(ROOT, file), 'utf8');
    return PROJECTS.findIndex(({ pattern }) => pattern.test(source));
  },
);

/** The slowest files with an empty shader cache, slowest first. */
const SLOW_FILE_NAMES = 'package demo kernels network golden echo training-data oct-cli trainer despeckler'.split(' ');

function getStartRank({ moduleId }) {
  const index = SLOW_FILE_NAMES.indexOf(basename(moduleId, '.test.js'));
  return index < 0 ? SLOW_FILE_NAMES.length : index;
}

/** Starts each project's slowest files first, so that both workers finish together. A fresh checkout has no timings. */
class SlowFirstSequencer extends BaseSequencer {
  async sort(files) {
    const sorted = await super.sort(files);
    return sorted.sort((a, b) => a.project.name.localeCompare(b.project.name) || getStartRank(a) - getStartRank(b));
  }
}

export default defineConfig({
  test: {
    pool: 'forks',
    maxWorkers: 2,
    // Projects must share no module that Vite has transformed, or one project would load it both that way and natively.
    sharedViteServer: false,
    fsModuleCache: false,
    testTimeout: 180_000,
    hookTimeout: 180_000,
    env: { NODE_COMPILE_CACHE: join(ROOT, 'node_modules/.cache/node') },
    sequence: { sequencer: SlowFirstSequencer },
    projects: PROJECTS.map(({ name, pattern: _pattern, ...options }, index) => ({
      extends: true,
      test: { name: `${index + 1} ${name}`, include: filesByProject.get(index) ?? [], ...options },
    })),
  },
});
