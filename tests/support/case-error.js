import { prepareCase } from './cases.js';
import { computeTensorError } from './gpu.js';
import { runOnDevice } from './toolkit.js';

/** `referenceCache` shares a case's expected values between backends, which all receive the same inputs. */
export const measureCaseError = (name, { device, path }, context, referenceCache = new Map()) =>
  runOnDevice(device, async (gpu) => {
    const prepared = prepareCase(name, { gpu, path, ...context });
    await gpu.run(prepared.dispatches);
    const expected = referenceCache.getOrInsertComputed(JSON.stringify(context), () => prepared.expected());
    return computeTensorError(await prepared.actual(), expected);
  });
