import type { Image } from '../data/image.ts';
import { findExpectedFormat, findFormatByExtension, isVideoFormat } from '../formats/images/format-registry.ts';
import { parseTargets } from '../formats/targets.ts';
import { decodeStrictJson } from '../formats/text.ts';
import { alignImages } from '../train/align.ts';
import { formatDatasetFileName, readDatasetManifest } from './dataset.ts';
import { type NamedImage, type NamedScene, resolveRepeats } from './scene-checks.ts';
import { binariseMap, countFrames, normaliseImages, readStoredImages, type StoredImage } from './scene-images.ts';
import { readDecoded, type Store } from './store.ts';

/**
 * The files of one scene, relative to a directory. A scene is one anatomy, and an instance is an image of it with
 * independent speckle. Every frame of a stack is an instance.
 */
export interface SceneFiles {
  instances: string[];
  /** An average of other instances. */
  reference?: string;
  interfaces?: string;
  /** The simulator made the instances, so they are known to be repeats on a full 8-bit scale. */
  isSimulated?: boolean;
}

export interface Scene {
  instances: Image[];
  reference?: Image;
  interfaces?: Image;
}

function isImage(name: string): boolean {
  const format = findExpectedFormat(name);
  return format !== undefined && !isVideoFormat(format) && !name.startsWith('.');
}
const removeExtension = (name: string) => name.replace(/\.\w+(\.gz)?$/i, '');
const sortNaturally = (names: string[]) => names.toSorted(new Intl.Collator('en', { numeric: true }).compare);

function groupSceneFiles(files: string[], getKey: (file: string) => string | undefined): SceneFiles[] {
  const scenes = new Map<string, SceneFiles>();
  for (const file of files) {
    const key = getKey(file)?.toLowerCase();
    if (key === undefined) continue;
    const scene = scenes.getOrInsert(key, { instances: [] });
    if (/(^interfaces\/.*|[-_]interfaces)$/i.test(removeExtension(file))) scene.interfaces = file;
    else scene.instances.push(file);
  }
  return [...scenes.values()];
}

/** The instances that the directory's manifest lists. It throws if one is missing, as in an unfinished dataset. */
async function listSimulatedInstances(store: Store, directory: string, names: string[]): Promise<Set<string>> {
  const { phantoms = 0, instances = 0 } = (await readDatasetManifest(store, directory)) ?? {};
  const [existingNames, listedNames] = [new Set(names), new Set<string>()];
  for (let index = 0; index < phantoms * instances; index++) {
    const name = formatDatasetFileName(Math.floor(index / instances), index % instances);
    if (!existingNames.has(name))
      throw new Error(`${directory}: the dataset lacks ${name}; rerun simulate to finish it`);
    listedNames.add(name);
  }
  return listedNames;
}

/** These formats have one frame, and opening a file decodes it, so they are not opened to count frames. */
const isSingleFrameFormat = (name: string) => ['png', 'jpeg', 'bmp'].includes(findFormatByExtension(name) ?? '');

/** Finds the scenes that are a stack, or a file with a reference. Also returns the remaining files. */
async function findSelfContainedScenes(store: Store, directory: string, files: string[]) {
  const references = new Map(
    files.flatMap((file) => {
      const stem = /^(.+)[._-]reference$/i.exec(removeExtension(file))?.[1];
      return stem ? [[stem.toLowerCase(), file] as const] : [];
    }),
  );
  const [scenes, remainingFiles] = [[] as SceneFiles[], [] as string[]];
  for (const file of files) {
    const reference = references.get(removeExtension(file).toLowerCase());
    const isStack = !isSingleFrameFormat(file) && (await countFrames(store, `${directory}/${file}`)) > 1;
    if (reference || isStack) scenes.push({ instances: [file], reference });
    else remainingFiles.push(file);
  }
  return { scenes, remainingFiles };
}

/**
 * Finds scenes as `NAME-0.png`, `NAME-1.png`, ...; as stacks; as `NAME.png` with `NAME.reference.png`; or as files of
 * one name in several subdirectories.
 */
export async function findScenes(store: Store, directory: string): Promise<SceneFiles[]> {
  const names = sortNaturally(await store.list(directory));
  const simulatedNames = await listSimulatedInstances(store, directory, names);
  const { scenes, remainingFiles } = await findSelfContainedScenes(store, directory, names.filter(isImage));
  let groups = groupSceneFiles(
    remainingFiles,
    (name) => /^(.+)[-_](\d+|interfaces)$/i.exec(removeExtension(name))?.[1],
  );
  if (scenes.length === 0 && groups.every(({ instances }) => instances.length < 2)) {
    const nested = await Promise.all(
      names.map(async (name) =>
        sortNaturally(await store.list(`${directory}/${name}`))
          .filter(isImage)
          .map((file) => `${name}/${file}`),
      ),
    );
    groups = groupSceneFiles(nested.flat(), (path) => path.slice(path.indexOf('/')));
  }
  if (scenes.length + groups.length === 0) {
    throw new Error(
      `${directory}: the directory contains no pairs; name them NAME-0.png and NAME-1.png, give them one name in two subdirectories, or save each set as one stack`,
    );
  }
  const unpairedScene = groups.find(({ instances }) => instances.length < 2);
  if (unpairedScene)
    throw new Error(
      `${directory}/${unpairedScene.instances[0] ?? unpairedScene.interfaces}: the image has no other instance to pair with`,
    );
  for (const group of groups) {
    if (group.instances.every((name) => simulatedNames.has(name))) group.isSimulated = true;
  }
  return [...scenes, ...groups];
}

/** A scene's images as they were stored. All have one size. */
export interface StoredScene {
  instances: StoredImage[];
  reference?: StoredImage;
  interfaces?: StoredImage;
}

/** Puts a scene's images on one scale, aligns them if `isOct`, and checks that they are repeats. */
export function prepareScene(stored: StoredScene, { isOct = false, isSimulated = false } = {}): NamedScene {
  const { instances, reference, interfaces } = stored;
  const scans = normaliseImages(reference ? [...instances, reference] : instances, isOct ? 'oct' : undefined);
  const maps = interfaces ? [binariseMap(interfaces)] : [];
  const aligned = isOct ? alignImages(scans, maps) : [...scans, ...maps];
  const namedImages = scans.map(({ name }, index): NamedImage => ({ ...(aligned[index] as Image), name }));
  const scene = {
    instances: namedImages.slice(0, instances.length),
    reference: namedImages[instances.length],
    interfaces: aligned[scans.length],
  };
  return isSimulated ? scene : resolveRepeats(scene);
}

/** Reads and validates a scene. With `isOct`, also aligns its images. */
export async function readScene(
  store: Store,
  directory: string,
  files: SceneFiles,
  isOct = false,
): Promise<NamedScene> {
  const readFirstFrame = async (name?: string) =>
    name === undefined ? undefined : (await readStoredImages(store, `${directory}/${name}`, 0))[0];
  const [stacks, reference, interfaces] = await Promise.all([
    Promise.all(files.instances.map((name) => readStoredImages(store, `${directory}/${name}`))),
    readFirstFrame(files.reference),
    readFirstFrame(files.interfaces),
  ]);
  const instances = stacks.flat();
  const first = instances[0] as StoredImage;
  for (const image of [...instances, reference, interfaces]) {
    if (image && (image.width !== first.width || image.height !== first.height))
      throw new Error(
        `${image.name}: the size differs from that of ${first.name} (${image.width} x ${image.height}, not ${first.width} x ${first.height})`,
      );
  }
  return prepareScene({ instances, reference, interfaces }, { isOct, isSimulated: files.isSimulated });
}

/** Reads the targets that `NAME.json` lists for a scene with a reference, if that file exists. */
export async function readTargets(store: Store, directory: string, { instances: [name = ''], reference }: SceneFiles) {
  const path = `${directory}/${removeExtension(name)}.json`;
  return reference ? readDecoded(store, path, (bytes) => parseTargets(decodeStrictJson(bytes))) : undefined;
}
