// Performance targets. Each `require` function returns a Target, which checks a row's saved result.
import type { BaselineResult, Target, TargetResult } from './types.ts';

/** NaN if either operand was not measured. */
export const computeRatio = (numerator = Number.NaN, denominator = Number.NaN) => numerator / denominator;

export const findFastest = (baselines: BaselineResult[]) =>
  baselines
    .filter(({ ms }) => ms)
    .sort((a, b) => Number(a.ms) - Number(b.ms))
    .at(0);

/** A `value` that is undefined, NaN or 0 was not measured, and leaves `isMet` undefined. */
const checkGoal = (
  goal: string,
  value: number | undefined,
  isMet: (value: number) => boolean,
  formatValue?: (value: number) => string | undefined,
): TargetResult => (value ? { goal, isMet: isMet(value), actual: formatValue?.(value) } : { goal });

const formatRatio = (ratio: number) => `${Number(ratio.toPrecision(3))}×`;

/** On a software adapter: `factor` times the speed of the fastest baseline whose name matches `pattern`. */
export const requireSpeedup =
  (pattern = /./, description = 'the peers', factor = 2): Target =>
  ({ ms, peers }, { host }) => {
    if (!host.software) return undefined;
    const matching = peers.filter(({ name }) => pattern.test(name));
    const fastest = findFastest(matching);
    const formatSpeedup = (ratio: number) =>
      fastest === findFastest(peers) ? undefined : `${formatRatio(ratio)} ${fastest?.name}`;
    const result = checkGoal(
      `${factor}× ${description}`,
      computeRatio(fastest?.ms, ms),
      (ratio) => ratio >= factor,
      formatSpeedup,
    );
    // A baseline that failed might have been the fastest.
    return result.isMet && matching.some(({ error }) => error) ? { ...result, isMet: undefined } : result;
  };

/** On a software adapter: twice the speed of the baseline `baselineName` of the row `rowName`. */
export const requireSpeedupOverRow =
  (rowName: string, baselineName: string, description: string): Target =>
  ({ ms }, { host, rows }) => {
    if (!host.software) return undefined;
    const baseline = rows[rowName]?.peers.find(({ name }) => name === baselineName);
    return checkGoal(`2× ${description}`, computeRatio(baseline?.ms, ms), (ratio) => ratio >= 2, formatRatio);
  };

export const requireCpuTime =
  (maxMs: number): Target =>
  ({ ms }, { host }) =>
    host.software ? checkGoal(`under ${maxMs / 1000} s`, ms, (value) => value < maxMs) : undefined;

export const requireH100Time =
  (maxMs: number): Target =>
  ({ ms }, { host }) =>
    checkGoal(
      `${maxMs.toLocaleString('en')} ms on an H100`,
      /h100/i.test(host.adapter) ? ms : undefined,
      (value) => value <= maxMs,
    );

export const requireMaxSlowdown =
  (rowName: string, maxRatio: number, description: string): Target =>
  ({ ms }, { rows }) =>
    checkGoal(
      `at most ${maxRatio}× the time of ${description}`,
      computeRatio(ms, rows[rowName]?.ms),
      (ratio) => ratio <= maxRatio,
      formatRatio,
    );

/** For a row with ten times the work of the row `rowName`. */
export const requireLinearScaling = (rowName: string) => requireMaxSlowdown(rowName, 11, 'a tenth');

export const requireBoundedMemory =
  (rowName: string): Target =>
  ({ peakMiB }, { rows }) =>
    checkGoal(
      'at most 1.5× its memory',
      computeRatio(peakMiB, rows[rowName]?.peakMiB),
      (ratio) => ratio <= 1.5,
      formatRatio,
    );

/** For an odd-sized frame. The row `rowName` has a size that needs no padding. */
export const requirePixelThroughput =
  (rowName: string): Target =>
  ({ ms, pixels }, { rows }) =>
    checkGoal(
      "80% of a round size's speed a pixel",
      computeRatio(pixels, ms) / computeRatio(rows[rowName]?.pixels, rows[rowName]?.ms),
      (fraction) => fraction >= 0.8,
      (fraction) => `${Math.round(100 * fraction)}%`,
    );

export const checkF16Loss: Target = ({
  losses: { matrix = Number.NaN, portable = Number.NaN, untrained = Number.NaN } = {},
}) =>
  checkGoal(
    "f16's validation loss within 2% of f32's",
    matrix / portable,
    // The loss must also have halved, because two untrained models would match too.
    (ratio) => ratio <= 1.02 && portable < untrained / 2,
    () => `${matrix.toPrecision(4)} and ${portable.toPrecision(4)}, from ${untrained.toPrecision(4)}`,
  );
