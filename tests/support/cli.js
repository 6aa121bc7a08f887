import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

const CLI_PATH = resolve('dist/cli/main.js');

/** Creates a temporary directory, and returns functions that run the built command line in it. */
export function createWorkspace() {
  const directory = mkdtempSync(join(tmpdir(), 'speckless-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const start = (args, env) => {
    const child = spawn(process.execPath, [CLI_PATH, ...args], { cwd: directory, env: { ...process.env, ...env } });
    const outcome = Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]);
    return { child, result: outcome.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })) };
  };
  return { directory, path: (name) => join(directory, name), start, run: (args, env) => start(args, env).result };
}
