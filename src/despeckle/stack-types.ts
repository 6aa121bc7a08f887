import type { GreyFrame, ScaleOptions } from '../data/grey-frames.ts';
import type { LevelOptions, Scale } from '../data/levels.ts';
import type { Modality } from '../data/modality.ts';
import type { AxisOrder, FrameSamples } from '../data/stack.ts';
import type { MaskChoice } from '../mask/masker.ts';
import type { FrameMask } from '../mask/tracker.ts';
import type { NeighbourMode } from './neighbour-stage.ts';
import type { NotAScanKind } from './not-a-scan.ts';

/** One processed frame, with its input and mask. */
export interface FrameResult {
  index: number;
  input: GreyFrame;
  output: FrameSamples;
  mask: FrameMask;
}

export interface FrameSettings extends LevelOptions, ScaleOptions {
  mask?: MaskChoice;
  /** Blanks everything outside the scan area, and lines of text within it. */
  redact?: boolean;
  /**
   * The other frames that a multi-frame model reads. The default is `both`, or `none` for a stream, whose `frames` is
   * Infinity. With `past`, no frame waits for a later one.
   */
  neighbours?: NeighbourMode;
  /** By default the header's, or detected in a volume with cubic voxels, or else `xyz`. */
  axes?: AxisOrder;
  signal?: AbortSignal;
  /** Called for each frame in order, after it has been appended to the writer. */
  onFrame?(frame: FrameResult): void | Promise<void>;
  onProgress?(done: number, total: number): void;
}

export interface StackResult extends Scale {
  frames: number;
  /** False if the mask was empty in every frame. */
  filtered: boolean;
  /** The option `modality`, or else the header's, or else `ultrasound`. */
  modality: Modality;
  /** The other frames that were read: `none` for a still, and for a filter of one frame. */
  neighbours: NeighbourMode;
  axes: AxisOrder;
  /** Why the stack was copied unchanged, if it contains no scan. */
  notAScan?: NotAScanKind;
}
