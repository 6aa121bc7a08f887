// Directories that hold one mask for each input of a directory job, in a tree like the inputs'.
import type { FormatName } from '../../data/stack.ts';
import { removeImageExtension } from '../../formats/images/format-registry.ts';
import { joinPath } from '../store.ts';
import type { ImageFiles } from './files.ts';
import { type Item, listDirectoryJob } from './listing.ts';

/** Masks are lossless, and those of volumes have the volume's format, so that its viewers can overlay them. */
const MASK_EXTENSIONS: Partial<Record<FormatName, string>> = {
  ...{ png: '.png', jpeg: '.png', bmp: '.png' },
  ...{ nifti: '.nii.gz', nrrd: '.nrrd', metaimage: '.mha', npy: '.npy' },
};

/** Returns the name of each image's saved mask. If two images differ only in their extension, their masks retain it. */
export function nameSavedMasks(items: Item[]): Map<Item, string> {
  const names = new Map<Item, string>();
  const images = items.filter(({ sourceFormat }) => sourceFormat);
  for (const [stem, group] of Map.groupBy(images, ({ name }) => removeImageExtension(name))) {
    for (const item of group)
      names.set(
        item,
        (group.length > 1 ? item.name : stem) + (MASK_EXTENSIONS[item.sourceFormat as FormatName] ?? '.tif'),
      );
  }
  return names;
}

/** Sets each image's `mask` to the file in `directory` that has its relative name, with any extension. */
export async function assignMasks(files: ImageFiles, items: Item[], directory: string): Promise<string[]> {
  const listing = await listDirectoryJob(files, [{ path: directory, name: '' }], { includesEarlierResults: true });
  const masksByStem = Map.groupBy(listing.items, ({ name }) => removeImageExtension(name));
  for (const item of items.filter(({ sourceFormat }) => sourceFormat)) {
    const stem = removeImageExtension(item.name);
    const candidates = masksByStem.get(item.name) ?? masksByStem.get(stem) ?? [];
    const [mask, other] =
      candidates.length > 1 && candidates.some(({ name }) => name === item.name)
        ? candidates.filter(({ name }) => name === item.name)
        : candidates;
    if (other) item.mask = { error: `both ${mask?.path} and ${other.path} could be its mask` };
    else if (!mask) item.mask = { error: `its mask, ${joinPath(directory, stem)}.*, is missing` };
    else item.mask = { path: mask.path, hash: mask.parts.map(({ hash }) => hash).join('+') };
  }
  return listing.paths;
}
