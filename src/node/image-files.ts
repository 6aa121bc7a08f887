import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { ImageFiles } from '../jobs/despeckle/files.ts';
import { createInputError } from '../jobs/store.ts';
import { addFileContext } from './file-errors.ts';
import { createDirectories, getStats, renameFile } from './file-system.ts';
import { fileStore, readFileRange } from './files.ts';
import { isJobInput, runWithInputs } from './job-scope.ts';
import { createParentDirectories } from './output-paths.ts';
import { computeModeMask, inheritPermissions } from './permissions.ts';
import { createStackFile, listDataFiles, openStackFile } from './stack-files.ts';
import { stageFile } from './staged-file.ts';
import { toSystemPath } from './system-path.ts';

/** Creates each missing level of `directory`, no more readable than the same level of `sourceDirectory`. */
function mirrorDirectory(sourceDirectory: string, directory: string): void {
  if (getStats(directory) || directory === dirname(directory)) return;
  mirrorDirectory(dirname(sourceDirectory), dirname(directory));
  createDirectories(directory, computeModeMask([sourceDirectory], directory));
}

async function copyFile(from: string, to: string): Promise<void> {
  await createParentDirectories(to);
  await using staged = await stageFile(to, { inputs: [from] });
  for await (const chunk of createReadStream(toSystemPath(from))) await staged.write(chunk);
  await staged.commit();
}

async function moveFile(from: string, to: string, inputs: [string, ...string[]]): Promise<void> {
  mirrorDirectory(dirname(inputs[0]), dirname(to));
  const replaced = getStats(to);
  if (replaced) inheritPermissions(from, replaced, inputs);
  await renameFile(from, to);
}

export const imageFiles: ImageFiles = {
  ...fileStore,
  readRange: readFileRange,
  listDataFiles,
  create: createStackFile,
  runWithInputs,
  copy: (from, to) => addFileContext(to, copyFile(from, to)),
  async move(from, to, inputs) {
    if (isJobInput(getStats(to))) throw createInputError(to);
    await addFileContext(to, moveFile(from, to, inputs));
  },
  removeDirectory: (path) => addFileContext(path, rm(toSystemPath(path), { recursive: true, force: true })),
};

/** Returns `imageFiles`, reading the array `variable` from each MAT file. */
export const createImageFiles = (variable?: string): ImageFiles => ({
  ...imageFiles,
  open: (path) => openStackFile(path, { variable }),
});
