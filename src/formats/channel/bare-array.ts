// Reads an npy array. Its shape gives the sample count, and a setup gives all other parameters.
import type { Acquisition } from '../../data/acquisition.ts';
import { decodeNpy } from '../images/npy-codec.ts';
import { createFrameReader, parseFrameShape } from './layout.ts';
import { type ChannelFileOptions, FIRST_FIRING, type StoredRecording } from './recording.ts';

export interface BareArraySetup {
  acquisition: Acquisition;
  /** The setup's `receive.startUs`. */
  firstSampleUs: number;
}

/** Validates an npy file's shape against the setup that describes it, and returns the axis count of a frame. */
export function checkBareArrayShape(shape: number[], setup?: BareArraySetup): number {
  if (!setup) throw new Error('an npy file contains only samples, so a setup is required');
  const { transmits, channels } = setup.acquisition;
  // With a single transmit, an array of rank 3 is [frame, channel, sample].
  const frameRank = transmits.length === 1 && shape.length < 4 ? 2 : 3;
  const { inner } = parseFrameShape(shape, frameRank);
  if ([1, ...inner].slice(-3, -1).join() !== `${transmits.length},${channels}`) {
    throw new Error(
      `the array shape is ${shape.join(' x ')}, but the setup requires [frames x] ${transmits.length} transmits x ${channels} channels x samples`,
    );
  }
  return frameRank;
}

export function readBareArray(
  file: Uint8Array,
  setup: BareArraySetup | undefined,
  options: ChannelFileOptions,
): StoredRecording {
  const array = decodeNpy(file);
  const { frames, inner, readFrame } = createFrameReader(array, checkBareArrayShape(array.shape, setup));
  const { acquisition, firstSampleUs } = setup as BareArraySetup;
  const carrier = array.complex
    ? { frequencyMHz: options.centerMHz ?? acquisition.centerMHz, startTurns: 0 }
    : undefined;
  return {
    frames,
    readFrame,
    acquisition: { ...acquisition, samples: inner.at(-1) ?? 0, carrier },
    transmits: acquisition.transmits,
    hasBeamAxes: true,
    timeZero: FIRST_FIRING,
    firstSampleUs,
  };
}
