// An output is no more readable to other users than its inputs.
import { type BigIntStats, chmodSync, chownSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { findExistingAncestor, getStats } from './file-system.ts';
import { getRealPath, toSystemPath } from './system-path.ts';

const [OWNER_BITS, GROUP_BITS, OTHER_BITS] = [0o700, 0o070, 0o007];
const ALL_BITS = OWNER_BITS | GROUP_BITS | OTHER_BITS;
const [READ_BIT, SEARCH_BIT, SETGID_BIT] = [0o4, 0o1, 0o2000];

/**
 * Returns the mode bits of the classes (owner, group `groupId`, others) all of whose members have `accessBit` on the
 * file that `stats` describes.
 */
function getAllowedBits(stats: BigIntStats | undefined, accessBit: number, groupId: number): number {
  if (!stats) return ALL_BITS;
  const [groupHasAccess, othersHaveAccess] = [accessBit << 3, accessBit].map((bit) => Number(stats.mode) & bit);
  if (groupHasAccess && othersHaveAccess) return ALL_BITS;
  if (Number(stats.gid) !== groupId) return OWNER_BITS;
  return OWNER_BITS | (groupHasAccess ? GROUP_BITS : 0) | (othersHaveAccess ? OTHER_BITS : 0);
}

/** The group that the kernel gives to a new file in `directory`. */
function getDefaultGroupId(directory: string): number {
  const stats = getStats(directory);
  const isInherited = stats && (process.platform === 'darwin' || Number(stats.mode) & SETGID_BIT);
  return isInherited ? Number(stats.gid) : (process.getegid?.() ?? 0);
}

/**
 * Returns the mode bits that an output in `outputDirectory` may have. An input is also protected by its ancestor
 * directories, so those count too, unless they enclose the output as well.
 */
export function computeModeMask(inputs: Iterable<string>, outputDirectory: string, outputGroupId?: number): number {
  if (process.platform === 'win32') return ALL_BITS;
  const existingDirectory = getRealPath(findExistingAncestor(outputDirectory)) ?? outputDirectory;
  const groupId = outputGroupId ?? getDefaultGroupId(existingDirectory);
  const enclosesOutput = (directory: string) => join(existingDirectory, sep).startsWith(join(directory, sep));
  const visitedDirectories = new Set<string>();
  let mask = ALL_BITS;
  for (const input of inputs) {
    const realPath = getRealPath(input);
    const stats = getStats(input);
    if (!realPath || !(stats?.isFile() || stats?.isDirectory())) continue;
    if (!enclosesOutput(realPath)) mask &= getAllowedBits(stats, READ_BIT, groupId);
    let directory = stats.isDirectory() ? realPath : dirname(realPath);
    for (; !enclosesOutput(directory) && !visitedDirectories.has(directory); directory = dirname(directory)) {
      visitedDirectories.add(directory);
      mask &= getAllowedBits(getStats(directory), SEARCH_BIT, groupId);
    }
  }
  return mask;
}

/** Gives `path` the group and mode of the file that it is about to replace, as far as `inputs` allow. */
export function inheritPermissions(path: string, replaced: BigIntStats, inputs: Iterable<string>): void {
  const groupId = Number(replaced.gid);
  try {
    if (getStats(path)?.gid !== replaced.gid) chownSync(toSystemPath(path), -1, groupId);
    chmodSync(toSystemPath(path), Number(replaced.mode) & computeModeMask(inputs, dirname(path), groupId));
  } catch {
    // The user is not in that group, or the file system has no modes. The mode that `path` was created with is safe.
  }
}
