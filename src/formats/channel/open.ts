import { type Acquisition, type ChannelData, checkAcquisition, MAX_TRANSMITS } from '../../data/acquisition.ts';
import { checkOptions, createNumberRule, type OptionRules } from '../../runtime/arguments.ts';
import { decodeUtf8 } from '../../util/bytes.ts';
import type { Container } from '../arrays.ts';
import { openContainer } from '../containers.ts';
import { isNpy } from '../images/npy-codec.ts';
import { type BareArraySetup, readBareArray } from './bare-array.ts';
import { listCubdlRecordings } from './cubdl.ts';
import { listMustRecordings } from './must.ts';
import { listPicmusRecordings } from './picmus.ts';
import { listPybfRecordings } from './pybf.ts';
import {
  type ChannelFileOptions,
  completeRecording,
  type RecordingDescription,
  type RecordingEntry,
} from './recording.ts';
import { listUffRecordings } from './uff.ts';
import { listVerasonicsRecordings } from './verasonics.ts';
import { listZeaRecordings } from './zea.ts';

export interface ChannelFile extends ChannelData {
  description: RecordingDescription;
  /** One message for each estimate or assumption that could spoil the image. */
  warnings: string[];
  /** Frees the file's memory. Frames cannot be read afterwards. */
  close(): void;
}

const READERS: Record<string, (file: Container) => RecordingEntry[]> = {
  'USTB UFF': listUffRecordings,
  zea: listZeaRecordings,
  PICMUS: listPicmusRecordings,
  // MUST's variables may be saved beside those of the scanner that recorded them.
  MUST: listMustRecordings,
  Verasonics: listVerasonicsRecordings,
  CUBDL: listCubdlRecordings,
  pybf: listPybfRecordings,
};

const isIndex = (value: unknown) => Number.isInteger(value) && (value as number) >= 0;
const OPTION_RULES: OptionRules<ChannelFileOptions> = {
  recording: { expected: 'a name or an index', accepts: (value) => typeof value === 'string' || isIndex(value) },
  transmits: {
    expected: `an array of 1 to ${MAX_TRANSMITS} different indices`,
    accepts: (value) =>
      Array.isArray(value) &&
      value.length > 0 &&
      value.length <= MAX_TRANSMITS &&
      value.every(isIndex) &&
      new Set(value).size === value.length,
  },
  firstSampleUs: createNumberRule(-1e6, 1e6),
  centerMHz: createNumberRule(0.1, 100),
};

export const checkChannelFileOptions = (options: unknown) => checkOptions(options, OPTION_RULES);

/** Returns the format of the channel data in `file`, and its recordings. */
export function listRecordings(file: Container): { format: string; entries: RecordingEntry[] } | undefined {
  for (const [format, listEntries] of Object.entries(READERS)) {
    const entries = listEntries(file);
    if (entries.length > 0) return { format, entries };
  }
  if (
    ['', ...file.listChildren('')].some(
      (path) =>
        file.getAttribute(path, 'MATLAB_class') === undefined && file.listChildren(path).includes('unique_waves'),
    )
  ) {
    throw new Error("UFF v0.3 is not supported; it is a different format from USTB's UFF");
  }
  return undefined;
}

function selectRecording(entries: RecordingEntry[], recording: ChannelFileOptions['recording']): RecordingEntry {
  const index =
    recording === undefined ? (entries.length > 1 ? -1 : 0) : /^\d+$/.test(`${recording}`) ? Number(recording) : -1;
  const entry = entries.find(({ name }) => name === recording) ?? entries[index];
  if (entry) return entry;
  const names = entries.map(({ name }, position) => `${position} (${name})`).join(', ');
  throw new Error(
    recording === undefined
      ? `the file holds ${entries.length} recordings; choose one with --recording: ${names}`
      : `there is no recording ${recording}; the file holds ${names}`,
  );
}

/** Reads one recording. `fileName` identifies the source of a CUBDL file. */
export function readRecording(
  format: string,
  { name, read }: RecordingEntry,
  options: ChannelFileOptions,
  fileName?: string,
): Omit<ChannelFile, 'close'> {
  const stored = read({ ...options, fileName });
  function readFiniteFrame(index: number) {
    if (!(Number.isInteger(index) && index >= 0 && index < stored.frames))
      throw new RangeError(`there is no frame ${index}; the frame index must be from 0 to ${stored.frames - 1}`);
    const values = stored.readFrame(index);
    for (let sampleIndex = 0; sampleIndex < values.length; sampleIndex++) {
      if (!Number.isFinite(values[sampleIndex]))
        throw new Error(`frame ${index} has a sample that is ${values[sampleIndex]}`);
    }
    return values;
  }
  const { acquisition, description, ...data } = completeRecording({ ...stored, readFrame: readFiniteFrame }, options);
  return {
    ...data,
    // The readers retain references into `acquisition`, so the caller receives a copy.
    acquisition: structuredClone<Acquisition>(checkAcquisition(acquisition)),
    description: { format, recording: name, ...description },
  };
}

interface DecodeOptions extends ChannelFileOptions {
  /** Required for an npy file, and refused for any other. */
  setup?: BareArraySetup;
  fileName?: string;
}

/** Opens channel data, detecting the format from the contents. */
export async function decodeChannelData(
  file: Uint8Array,
  { setup, fileName, ...options }: DecodeOptions = {},
): Promise<ChannelFile> {
  if (isNpy(file)) {
    const entries = [{ name: 'array', read: () => readBareArray(file, setup, options) }];
    return { ...readRecording('NumPy', selectRecording(entries, options.recording), options), close() {} };
  }
  if (setup) throw new Error('only an npy file takes a setup; other formats describe themselves');
  const container = await openContainer(file);
  if (!container) {
    const isVibrationUff = /^\s*-1\s+\d+/.test(decodeUtf8(file.subarray(0, 200)));
    throw new Error(
      isVibrationUff
        ? 'the file is Universal File Format vibration data, not ultrasound'
        : 'not an HDF5, MATLAB or npy file',
    );
  }
  try {
    const recordings = listRecordings(container);
    if (!recordings)
      throw new Error(`the file contains no channel data in a known layout: ${Object.keys(READERS).join(', ')}`);
    const entry = selectRecording(recordings.entries, options.recording);
    return { ...readRecording(recordings.format, entry, options, fileName), close: container.destroy };
  } catch (error) {
    container.destroy();
    throw error;
  }
}
