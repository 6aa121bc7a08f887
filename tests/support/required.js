import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Skips a test unless its dependency `isPresent`. With SPECKLESS_REQUIRE_ALL, the test fails instead. */
export function requireOrSkip(context, isPresent, description) {
  if (!isPresent && process.env.SPECKLESS_REQUIRE_ALL) throw new Error(`this test needs ${description}`);
  context.skip(!isPresent, `needs ${description}`);
}

const SHARED_DIRECTORY = fileURLToPath(new URL('../../../shared', import.meta.url));
export const DATA_DIRECTORY = process.env.SPECKLESS_DATA ?? join(SHARED_DIRECTORY, 'data');

/**
 * The reference images are not distributed with the project, so SPECKLESS_REQUIRE_ALL requires them only if
 * SPECKLESS_DATA is set or `../shared` exists.
 */
export function requireData(context) {
  const description = 'the reference images (set SPECKLESS_DATA)';
  context.skip(!process.env.SPECKLESS_DATA && !existsSync(SHARED_DIRECTORY), `needs ${description}`);
  requireOrSkip(context, existsSync(DATA_DIRECTORY), description);
}

/** Loads the package `name` from the benchmark's dependencies. */
export function requireBaseline(context, name) {
  requireOrSkip(
    context,
    existsSync(new URL(`../../bench/node_modules/${name}`, import.meta.url)),
    `${name} (npm run peers)`,
  );
  return createRequire(new URL('../../bench/', import.meta.url))(name);
}

/** Waits for OpenCV.js to initialise. The result is wrapped because the module is a thenable that never settles. */
export async function startOpenCv(cv) {
  if (cv instanceof Promise) return { cv: await cv };
  if (!cv.Mat) await new Promise((resolve) => Object.assign(cv, { onRuntimeInitialized: resolve }));
  return { cv };
}
