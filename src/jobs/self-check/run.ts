import { getErrorMessage } from '../../data/schema.ts';
import { choosePath, type KernelPath } from '../../kernels/nn/backend.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import { createArray } from '../../util/math.ts';
import { Random } from '../../util/random.ts';
import { CHECK_CASES, type CheckCase } from './cases.ts';
import references from './references.json' with { type: 'json' };

export interface CheckResult {
  name: string;
  kernels: KernelPath['name'];
  passed: boolean;
  tolerance: number;
  /** The RMS error divided by the RMS of the stored reference. Absent if the case threw `error`. */
  relativeError?: number;
  error?: string;
  durationMs: number;
}

const PROJECTION_COUNT = 12;
/** The projections' random seed. It differs from the seeds of the cases' inputs. */
const PROJECTION_KEY = 0;

/** Returns random projections of `values`, which preserve the distance between two results to within a small factor. */
export const computeFingerprint = (values: ArrayLike<number>) =>
  createArray(PROJECTION_COUNT, (projection) => {
    const random = new Random(PROJECTION_KEY, projection);
    return Array.from(values).reduce((sum, value) => sum + value * random.uniform(-1, 1), 0);
  });

async function runCase(
  device: GPUDevice,
  { name, run }: CheckCase,
  path: KernelPath,
  tolerance: number,
): Promise<CheckResult> {
  const startMs = performance.now();
  const expected = (references as Record<string, number[]>)[name] ?? [];
  const outcome = await run(device, path).then(
    (values) => {
      const differences = computeFingerprint(values).map((value, index) => value - (expected[index] as number));
      const relativeError = Math.hypot(...differences) / Math.hypot(...expected);
      return { passed: relativeError <= tolerance, relativeError };
    },
    (error) => ({ passed: false, error: getErrorMessage(error) }),
  );
  return { name, kernels: path.name, tolerance, ...outcome, durationMs: Math.round(performance.now() - startMs) };
}

/** Runs every case on each convolution backend that `device` may select by default. */
export async function checkKernels(device: GPUDevice): Promise<CheckResult[]> {
  const { matrixSize, software } = readCapabilities(device);
  const paths = [choosePath(device, 'portable')];
  // The cases are small, and would otherwise get smaller tiles than real jobs do.
  if (matrixSize && !software) paths.push({ ...choosePath(device, 'matrix'), minWorkgroups: 1 } as KernelPath);
  const largeJobPath = choosePath(device, 'auto', Infinity);
  if (largeJobPath.name === 'vector') paths.push(choosePath(device, 'vector-narrow'), largeJobPath);
  const results: CheckResult[] = [];
  for (const path of paths) {
    for (const checkCase of CHECK_CASES) {
      const tolerance = checkCase.tolerances[path.name];
      if (tolerance) results.push(await runCase(device, checkCase, path, tolerance));
    }
  }
  return results;
}
