// Replaces the package in the demo's test build, so that the classical filters run with `CHEAP_METHODS`.
import * as library from '../dist/index.js';
import { CHEAP_METHODS } from './demo-substitutes.js';

export * from '../dist/index.js';

export const despeckleStack = (device, reader, writer, options) =>
  library.despeckleStack(device, reader, writer, {
    ...options,
    method: CHEAP_METHODS[options.method] ?? options.method,
  });
