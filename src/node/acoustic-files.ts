import { basename } from 'node:path';
import type { ChannelData } from '../data/acquisition.ts';
import type { Image } from '../data/image.ts';
import { runWithErrorContext } from '../data/schema.ts';
import { checkBareArrayShape } from '../formats/channel/bare-array.ts';
import { type ChannelFile, checkChannelFileOptions, decodeChannelData } from '../formats/channel/open.ts';
import type { ChannelFileOptions } from '../formats/channel/recording.ts';
import { encodeUff } from '../formats/channel/uff-writer.ts';
import { isNpy, parseNpyHeader } from '../formats/images/npy-codec.ts';
import { checkScattererShape, decodeScatterers, type ScattererList } from '../formats/scatterers.ts';
import { checkArgument, createTypeRule } from '../runtime/arguments.ts';
import { checkEchogenicitySize } from '../sim/phantom/echogenicity.ts';
import { normalizeKeyCase } from '../sim/setup/key-case.ts';
import { parseSetup } from '../sim/setup/parse.ts';
import { checkSetup, planSetup } from '../sim/setup/plan.ts';
import { PRESET_NAMES } from '../sim/setup/presets.ts';
import type { Setup } from '../sim/setup/schema.ts';
import { readFileHead } from './file-head.ts';
import { fileExists, fileStore, readDecodedFile, readJson } from './files.ts';
import { readSingleFrame } from './stack-files.ts';

/** If `file` is an npy file, runs `checkShape` on its header, so that an array that exceeds a limit is never read. */
async function checkNpyHeader(file: string, checkShape: (shape: number[]) => unknown): Promise<void> {
  const head = await readFileHead(file);
  if (isNpy(head)) runWithErrorContext(file, () => checkShape(parseNpyHeader(head).shape));
}

/** A preset's name, or the path of a setup file. */
export async function readSetup(nameOrFile: string): Promise<Setup> {
  checkArgument('nameOrFile', nameOrFile, createTypeRule('string'));
  if (PRESET_NAMES.some((name) => name === nameOrFile)) return parseSetup(nameOrFile);
  if (!(await fileExists(nameOrFile)))
    throw new Error(`${nameOrFile}: no such file, and not one of the presets ${PRESET_NAMES.join(', ')}`);
  return readJson(nameOrFile, (value) => checkSetup(normalizeKeyCase(value)));
}

export async function readScatterers(file: string): Promise<ScattererList> {
  checkArgument('file', file, createTypeRule('string'));
  await checkNpyHeader(file, checkScattererShape);
  return readDecodedFile(file, decodeScatterers);
}

/** Reads an echogenicity map. Its size is validated from the header, before decoding. */
export const readEchogenicityMap = (file: string): Promise<Image> => readSingleFrame(file, checkEchogenicitySize);

/** An npy file needs the setup that describes it. `options` selects a recording or transmits, and overrides values. */
export async function readChannelData(
  file: string,
  setup?: Setup,
  options: ChannelFileOptions = {},
): Promise<ChannelFile> {
  checkArgument('file', file, createTypeRule('string'));
  checkChannelFileOptions(options);
  const plan = setup === undefined ? undefined : planSetup(setup);
  const arraySetup = plan && { acquisition: plan.acquisition, firstSampleUs: plan.setup.receive.startUs };
  const decodeOptions = { ...structuredClone(options), setup: arraySetup, fileName: basename(file) };
  await checkNpyHeader(file, (shape) => checkBareArrayShape(shape, arraySetup));
  const channelFile = await readDecodedFile(file, (bytes) => decodeChannelData(bytes, decodeOptions));
  return { ...channelFile, readFrame: (index) => runWithErrorContext(file, () => channelFile.readFrame(index)) };
}

export async function writeUff(file: string, source: ChannelData): Promise<void> {
  checkArgument('file', file, createTypeRule('string'));
  await fileStore.write(file, await encodeUff(source));
}
