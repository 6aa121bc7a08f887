import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { BaselineResult } from '../types.ts';

/** For each row, the prefix of the line on which the script prints its time. */
const LINE_PREFIXES: Record<string, string> = {
  'paper network, on the GPU': 'inference, 512 x 832',
  'paper training step': 'training step, 5 crops',
  'paper training step, 32 crops': 'training step, 32 crops',
};

const runScript = (scriptPath: string): Promise<{ stdout: string; error?: string }> =>
  promisify(execFile)('python3', [scriptPath], { timeout: 600_000 }).catch(
    ({ stdout = '', stderr, message }: Error & { stdout?: string; stderr?: string }) => ({
      stdout,
      error: stderr?.trim().split('\n').at(-1) || message,
    }),
  );

/** Returns a function from a row's label to its PyTorch results. The script runs once, on first use. */
export function createPyTorchRunner(scriptPath: string | undefined) {
  let scriptResult: ReturnType<typeof runScript> | undefined;
  return async (label: string): Promise<BaselineResult[]> => {
    const prefix = LINE_PREFIXES[label];
    if (!scriptPath || !prefix) return [];
    scriptResult ??= runScript(scriptPath);
    const { stdout, error } = await scriptResult;
    const [, ms] = new RegExp(`^${prefix}: ([\\d.]+) ms`, 'm').exec(stdout) ?? [];
    if (ms) return [{ name: 'PyTorch CUDA', ms: Number(ms) }];
    return [{ name: 'PyTorch CUDA', error: error || `${scriptPath} printed no line "${prefix}: … ms"` }];
  };
}
