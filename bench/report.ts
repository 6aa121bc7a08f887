// Formats saved results: one row at a time for the terminal, and one table for the docs.
import { computeSum } from '../src/util/math.ts';
import { isLongRunning, listRows } from './cases.ts';
import { PEAK_ROW_NAMES } from './kernel-cases.ts';
import { computeRatio, findFastest } from './targets.ts';
import type { BaselineResult, Host, Profile, Results, Row, RowResult } from './types.ts';

const MAX_LISTED_DISPATCHES = 40;

const formatNumber = (value: number | undefined) =>
  value ? value.toLocaleString('en', { maximumSignificantDigits: 3 }) : '';
const formatPercent = (fraction: number) =>
  fraction ? `${formatNumber(Number((100 * fraction).toPrecision(2)))}%` : '';
const formatError = (message: string) => message.replaceAll(/\s+/g, ' ').slice(0, 300);
const formatBaselineName = ({ name, part }: BaselineResult) => (part ? `${name}, scaled from ${part}` : name);

function formatSizeAndRate({ size, flops, bytes, ms }: RowResult): string {
  const formatRate = (amount: number) => formatNumber(computeRatio(amount, ms) / 1e6);
  const rate = flops ? `${formatRate(flops)} GFLOP/s` : bytes && `${formatRate(bytes)} GB/s`;
  return [size, rate].filter(Boolean).join('; ');
}

function formatTargetResults({ label, targets = [] }: Row, results: Results): string[] {
  return targets
    .flatMap((checkTarget) => checkTarget(results.rows[label], results) ?? [])
    .map(({ goal, actual, isMet }) => {
      const outcome = isMet === undefined ? 'not judged' : isMet ? 'met' : 'MISSED';
      return `${goal}: ${outcome}${actual ? ` (${actual})` : ''}`;
    });
}

function formatProfile({ kernels, dispatches }: Profile, { rows }: Results): string[] {
  const [arithmeticPeak, memoryPeak] = [rows[PEAK_ROW_NAMES.arithmetic], rows[PEAK_ROW_NAMES.memory]];
  const totalMs = computeSum(kernels.map(({ ms }) => ms));
  const formatLine = (name: string, ...cells: string[]) =>
    `    ${name.padEnd(34)}${cells.map((cell) => cell.padStart(13)).join('')}`.trimEnd();
  const formatMemoryUtilisation = ({ bytes, ms }: { bytes: number; ms: number }) =>
    formatPercent(bytes / ms / computeRatio(memoryPeak?.bytes, memoryPeak?.ms));
  const listed = dispatches.slice(0, MAX_LISTED_DISPATCHES);
  return [
    formatLine('dispatch', 'ms', 'workgroups', 'bound MiB', 'memory ≤'),
    ...listed.map(({ kernel, ms, grid, bytes }) =>
      formatLine(
        kernel,
        formatNumber(ms),
        grid.join('×'),
        formatNumber(bytes / 2 ** 20),
        formatMemoryUtilisation({ bytes, ms }),
      ),
    ),
    ...(listed.length < dispatches.length
      ? [`    and ${dispatches.length - listed.length} more, in the saved results`]
      : []),
    formatLine('kernel', 'ms', 'dispatches', 'of the time', 'memory ≤', 'arithmetic ≥'),
    ...kernels.map(({ kernel, ms, count, bytes, flops }) =>
      formatLine(
        kernel,
        formatNumber(ms),
        String(count),
        formatPercent(ms / totalMs),
        formatMemoryUtilisation({ bytes, ms }),
        formatPercent(computeRatio(flops, ms) / computeRatio(arithmeticPeak?.flops, arithmeticPeak?.ms)),
      ),
    ),
  ];
}

export function describeRow(row: Row, results: Results): string {
  const result = results.rows[row.label];
  if (result.error) return `${row.label}: FAILED: ${result.error}`;
  const details = [
    result.coldMs && `cold ${formatNumber(result.coldMs)} ms`,
    result.peakMiB && `${formatNumber(result.peakMiB)} MiB`,
    formatSizeAndRate(result),
  ];
  const formatOutcome = ({ ms, error }: BaselineResult) =>
    error ? `FAILED: ${formatError(error)}` : `${formatNumber(ms)} ms, ${formatNumber(computeRatio(ms, result.ms))}×`;
  return [
    `${row.label}: ${formatNumber(result.ms)} ms ${result.timing} (${details.filter(Boolean).join('; ')})`,
    ...result.peers.map((baseline) => `  ${formatBaselineName(baseline)}: ${formatOutcome(baseline)}`),
    ...formatTargetResults(row, results).map((line) => `  target ${line}`),
    ...(result.profile?.dispatches.length ? formatProfile(result.profile, results) : []),
  ].join('\n');
}

export const describeHost = ({ adapter, driver, cpu, cores, node, kernels }: Host) =>
  `${adapter} (${driver}), on ${cores} cores (${cpu}), with Node ${node} and the ${kernels} kernels`;

function formatCells(row: Row, results: Results): string[] {
  const result = results.rows[row.label];
  const name = isLongRunning(row, results.host) ? `${row.label} †` : row.label;
  if (result.error) return [name, '', 'failed', '', '', '', '', '', ''];
  const fastest = findFastest(result.peers);
  const failures = result.peers.filter(({ error }) => error).map((baseline) => `${baseline.name} failed`);
  const isCommand = result.timing === 'cold';
  return [
    name,
    formatSizeAndRate(result),
    isCommand ? '' : formatNumber(result.ms) + (result.timing === 'GPU' ? ' GPU' : ''),
    formatNumber(isCommand ? result.ms : result.coldMs),
    formatNumber(result.peakMiB),
    [...(fastest ? [formatBaselineName(fastest)] : []), ...failures].join('; '),
    formatNumber(fastest?.ms),
    fastest ? `${formatNumber(computeRatio(fastest.ms, result.ms))}×` : '',
    formatTargetResults(row, results).join('; ').replaceAll('MISSED', '**missed**'),
  ];
}

const HEADINGS = ['Row', 'Size', 'Warm, ms', 'Cold, ms', 'Peak MiB', 'Fastest peer', 'Its ms', 'Ratio', 'Target'];

export function formatResultsTable(results: Results): string {
  const { measured = [], unmeasured = [] } = Object.groupBy(listRows(results.host.kernels), ({ label }) =>
    label in results.rows ? 'measured' : 'unmeasured',
  );
  const formatFailure = (name: string, error: string | undefined) =>
    error ? `- Failed: ${name}: \`${formatError(error).replaceAll(process.cwd(), '.').replaceAll('`', "'")}\`` : [];
  const failures = measured.flatMap(({ label }) => [
    formatFailure(label, results.rows[label].error),
    ...results.rows[label].peers.map(({ name, error }) => formatFailure(`${name}, on ${label}`, error)),
  ]);
  const lines = [HEADINGS, HEADINGS.map(() => '---'), ...measured.map((row) => formatCells(row, results))];
  return [
    `Measured by \`npm run bench\`, and rows marked † by \`npm run bench -- --only NAME\`. The adapter is ${describeHost(results.host)}.`,
    lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n'),
    failures.flat().join('\n'),
    unmeasured.length > 0 && `Not measured: ${unmeasured.map(({ label }) => label).join('; ')}.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}
