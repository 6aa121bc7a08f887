import type { GreyFrame } from '../data/grey-frames.ts';
import type { Modality } from '../data/modality.ts';
import { separateOutliers } from '../data/outliers.ts';
import type { StackInfo } from '../data/stack.ts';
import type { AnnotationDetector } from '../mask/detector.ts';
import { createEmptyMask, createMasker } from '../mask/masker.ts';
import { copyPlane, hasAnyFlag, subtractMask } from '../mask/plane.ts';
import { describeColours, isMostlyColour } from '../mask/tint.ts';
import type { FrameMask } from '../mask/tracker.ts';
import { createContentClassifier, NotAScanError, type NotAScanKind } from './not-a-scan.ts';
import type { FrameSettings, StackResult } from './stack-types.ts';

/** The mask stage of pipeline.ts. It finds each frame's mask, and records whether the stack contains a scan. */
export class MaskStage {
  readonly #info: StackInfo;
  readonly #isAutomatic: boolean;
  readonly #redact: boolean;
  readonly #createMasker: () => ReturnType<typeof createMasker>;
  #findScanMask: ReturnType<typeof createMasker>;
  /** Undefined if the stack need not contain a scan. */
  readonly #classifyContent?: ReturnType<typeof createContentClassifier>;
  #notAScan?: NotAScanKind;
  #hasScan = false;
  #hasFilteredPixels = false;

  constructor(
    info: StackInfo,
    modality: Modality,
    { mask = 'auto', blend = 1, redact = false }: FrameSettings,
    detector: AnnotationDetector,
  ) {
    this.#info = info;
    this.#isAutomatic = mask === 'auto';
    this.#redact = redact;
    this.#createMasker = () => createMasker(detector, mask, info, { modality, regions: info.regions });
    this.#findScanMask = this.#createMasker();
    // A `blend` of 0 converts a file without changing a pixel, so any content is accepted.
    if (mask !== 'none' && (blend > 0 || redact)) this.#classifyContent = createContentClassifier(info);
  }

  /** Makes the next frame's automatic mask that of the frame alone, as a cut requires. */
  resetTracking(): void {
    if (this.#isAutomatic) this.#findScanMask = this.#createMasker();
  }

  /** Must be called with each frame in order. Throws `NotAScanError` for signed RF. */
  async findMask(input: GreyFrame): Promise<FrameMask> {
    const info = this.#info;
    this.#notAScan = this.#classifyContent?.(input.samples);
    if (this.#notAScan === 'rf') throw new NotAScanError(this.#notAScan);
    if (this.#notAScan && this.#isAutomatic) return createEmptyMask(info);
    const { grey, outliers } = separateOutliers(input, info);
    const colours = describeColours(input.stored, info.channels, grey, input.range);
    // A mask stack advances by one frame for each input frame, even for one that is not filtered.
    const scanMask = await this.#findScanMask(grey, colours);
    if (this.#notAScan) return createEmptyMask(info);
    // Colour flow may cover all the tissue of a file whose header declares a scan.
    this.#hasScan ||=
      !this.#isAutomatic ||
      hasAnyFlag(scanMask.filtered) ||
      (!this.#redact && !!info.modality && isMostlyColour(colours, scanMask.tint));
    // Text is tracked from frame to frame, so the lazy search for it must run in frame order.
    if (this.#redact) await scanMask.shown();
    const mask = outliers ? { ...scanMask, filtered: subtractMask(copyPlane(scanMask.filtered), outliers) } : scanMask;
    this.#hasFilteredPixels ||= hasAnyFlag(mask.filtered);
    return mask;
  }

  /** Reports what the stack contained, after its last frame. Throws `NotAScanError` for a label map with `redact`. */
  summariseContent(): Pick<StackResult, 'filtered' | 'notAScan'> {
    const notAScan = this.#notAScan ?? (this.#classifyContent && !this.#hasScan ? 'empty' : undefined);
    // A label map may contain text, so it cannot be copied, and redaction would erase all of it.
    if (notAScan === 'labels' && this.#redact) throw new NotAScanError(notAScan);
    return { filtered: this.#hasFilteredPixels, notAScan };
  }
}
