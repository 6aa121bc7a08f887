// npm builds a git dependency with all of its development dependencies, which takes about a minute.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe } from 'vitest';
import { closeBrowser, copyCheckout, defineInterfaceTests, installPackage } from '../support/package.js';
import { runProgram } from '../support/snippets.js';

const root = mkdtempSync(join(tmpdir(), 'speckless-git-'));
const [source, app] = [join(root, 'source'), join(root, 'app')];

beforeAll(async () => {
  await copyCheckout(source);
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'Pack']])
    await runProgram(source, 'git', args);
  await installPackage(app, `git+${pathToFileURL(source)}`);
}, 600_000);

afterAll(async () => {
  await closeBrowser();
  rmSync(root, { recursive: true });
}, 180_000);

describe('the package from a git URL despeckles', () => defineInterfaceTests(app));
