import type { Command } from 'commander';
import { getExtension } from '../options.ts';
import type { Options } from './job.ts';

/** Returns the message for the first flag that would have no effect with the others, or with the output's format. */
export function findUsageError(options: Options, command: Command): string | undefined {
  const { doppler, method, despeckle } = options;
  const extension = getExtension(options.output);
  const isReport = extension === '.html';
  const isOverlay = doppler !== undefined && extension === '.png';
  // A setup may select the method too.
  const allowsMethod = (name: string) => isReport || method === name || (!method && options.setup !== undefined);
  const rules: [keys: (keyof Options)[], isAllowed: boolean, requirement: string][] = [
    [['delayed'], extension === '.npy', 'needs a .npy output'],
    [['doppler'], !isReport, 'needs a .png or .npy output'],
    [['method', 'coherenceFactor', 'domain'], !isReport, 'does not apply to a report, which compares all methods'],
    [['window'], !method || method === 'das', 'needs --method das'],
    [['subarrayElements', 'diagonalLoading'], allowsMethod('mv'), 'needs --method mv'],
    [['coherenceBins'], allowsMethod('gcf'), 'needs --method gcf'],
    [['lagPercent'], allowsMethod('slsc'), 'needs --method slsc'],
    [
      ['ensembleFrames', 'prfHz', 'frameRateHz', 'wallFilter', 'clutterRank', 'averagingMm', 'nominalFrequency'],
      !!doppler,
      'needs --doppler',
    ],
    [['flowRangeDb'], isOverlay, 'needs --doppler and a .png output'],
    [['despeckle'], isOverlay || isReport, 'needs --doppler and a .png output, or a .html output'],
    [['despeckle'], isOverlay || despeckle !== 'none', 'cannot be none in a report'],
    [['pointMm', 'targetMm', 'backgroundMm'], isReport, 'needs a .html output'],
    [['targetMm'], options.backgroundMm !== undefined, 'needs --background-mm'],
    [['backgroundMm'], options.targetMm !== undefined, 'needs --target-mm'],
  ];
  for (const [keys, isAllowed, requirement] of rules) {
    const key = isAllowed ? undefined : keys.find((candidate) => options[candidate] !== undefined);
    if (key) return `${command.options.find((option) => option.attributeName() === key)?.long} ${requirement}`;
  }
  return undefined;
}
