/**
 * This process's peak resident memory. On Linux, `maxRSS` starts from the parent's size, so `VmHWM` is read instead.
 * The preload module embeds this function's source, so it must refer only to globals.
 */
export function getPeakMiB(): number {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS / 1024;
  const status = process.getBuiltinModule('node:fs').readFileSync('/proc/self/status', 'utf8');
  return Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024;
}

/**
 * A module for `node --import` that ends standard error with the peak memory. It is a JavaScript URL because a
 * TypeScript file would load Node's type stripper, and add its time and memory to the measured command.
 */
export const PEAK_MEMORY_PRELOAD_URL = `data:text/javascript,${encodeURIComponent(
  `process.on('exit', () => console.error('peak ' + (${getPeakMiB})() + ' MiB'));`,
)}`;

export function parsePeakMiB(stderr: string): number {
  const match = /peak ([\d.]+) MiB\s*$/.exec(stderr);
  if (!match) throw new Error(`stderr must end with the peak memory, but is "${stderr}"`);
  return Number(match[1]);
}
