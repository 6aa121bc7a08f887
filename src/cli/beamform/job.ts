import type { ImagingOptions } from '../../beamform/options.ts';
import type { View } from '../../beamform/scan.ts';
import type { ChannelData } from '../../data/acquisition.ts';
import type { ClassicalName } from '../../despeckle/methods.ts';
import type { BoxMm } from '../../eval/beamformer-comparison.ts';
import type { CommonOptions } from '../options.ts';
import { logMessage } from '../output.ts';

export interface Options extends CommonOptions, ImagingOptions {
  output: string;
  setup?: string;
  frame?: number;
  recording?: string;
  transmits?: number[];
  firstSampleUs?: number;
  centerMhz?: number;
  delayed?: boolean;
  doppler?: 'colour' | 'power';
  ensembleFrames?: number;
  prfHz?: number;
  frameRateHz?: number;
  wallFilter?: 'polynomial' | 'svd';
  clutterRank?: number;
  averagingMm?: number;
  nominalFrequency?: boolean;
  flowRangeDb?: number;
  despeckle?: 'network' | 'none' | ClassicalName;
  pointMm?: BoxMm;
  targetMm?: BoxMm;
  backgroundMm?: BoxMm;
  force?: boolean;
}

/** One run of the command. `imaging` merges the setup's options with the flags. */
export interface BeamformJob {
  file: string;
  data: ChannelData;
  imaging: ImagingOptions;
  options: Options;
}

/** The `--json` result and its text form. */
export interface JobOutcome {
  result: object;
  text: string;
}

export function formatView(output: string, { width, height, pixelMm, origin }: View): string {
  const [x, z] = origin.map((mm) => mm.toFixed(2));
  return `${output}: ${width} x ${height} pixels of ${pixelMm} mm, from x = ${x} mm, z = ${z} mm`;
}

/** Reads the frame for an output that holds only one. */
export function readChosenFrame({ file, data, options: { frame } }: BeamformJob) {
  const values = data.readFrame(frame ?? 0);
  if (frame === undefined && data.frames > 1)
    logMessage(`${file} has ${data.frames} frames. This is frame 0; --frame picks another.`);
  return values;
}
