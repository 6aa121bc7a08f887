import { computeBrightness } from '../data/image.ts';
import { createPlane, type Plane } from '../data/plane.ts';
import { getSampleType } from '../data/samples.ts';
import type { StackInfo, StackReader } from '../data/stack.ts';
import { memoizeAsync } from '../util/memoize.ts';
import { Mutex } from '../util/mutex.ts';
import type { AnnotationDetector } from './detector.ts';
import type { ScanHints } from './layout.ts';
import { copyPlane, createFullPlane, fillBox, hasAnyFlag } from './plane.ts';
import { isTextPage } from './text-page.ts';
import { type ColourFrame, estimateTint, type Tint } from './tint.ts';
import { createMaskTracker, type DetectedMask, type FrameMask } from './tracker.ts';

/**
 * Selects the pixels to filter. `auto`, the default, detects the scan, and `none` selects every pixel. An array has one
 * byte per pixel, and selects where that is not 0. A stack has 1 frame or one per input frame, and selects where it is
 * not black.
 */
export type MaskChoice = 'auto' | 'none' | Uint8Array | Uint8ClampedArray | StackReader;

export function checkMask(choice: MaskChoice, { width, height, frames }: StackInfo): void {
  if (choice === 'auto' || choice === 'none') return;
  if (
    !(ArrayBuffer.isView(choice) ? getSampleType(choice) === 'uint8' && choice.length === width * height : choice?.info)
  ) {
    throw new TypeError(`mask must be 'auto', 'none', a stack, or a Uint8Array of ${width} x ${height} samples`);
  }
  if (ArrayBuffer.isView(choice)) return;
  const { info } = choice;
  if (info.width !== width || info.height !== height) {
    throw new RangeError(`the mask is ${info.width} x ${info.height}, but the image is ${width} x ${height}`);
  }
  if (info.frames !== 1 && info.frames !== frames) {
    throw new RangeError(`the mask has ${info.frames} frames, but must have 1 or as many as the image (${frames})`);
  }
}

function thresholdSamples(size: StackInfo, samples: ArrayLike<number>, black: number, inverted: boolean): Plane {
  const flags = createPlane(size);
  for (let pixel = 0; pixel < samples.length; pixel++) {
    flags.data[pixel] = Number((samples[pixel] as number) > black !== inverted);
  }
  return flags;
}

async function* readMaskPlanes(mask: StackReader, size: StackInfo): AsyncGenerator<Plane> {
  const { channels, inverted, lossy } = mask.info;
  // Any non-zero label selects a pixel, but lossy compression adds noise to black.
  const black = lossy ? 127 : 0;
  for await (const data of mask.frames())
    yield thresholdSamples(size, computeBrightness({ channels, data }), black, inverted);
}

/**
 * Returns the pixels that redaction retains under a caller's mask: the mask minus detected text. For `none`, it is the
 * detected scan, if there is one.
 */
async function restrictShown(choice: MaskChoice, filtered: Plane, detected: DetectedMask): Promise<Plane> {
  if (choice === 'none' && hasAnyFlag(await detected.shown())) return detected.shown();
  const shown = copyPlane(filtered);
  for (const box of await detected.findTextBoxes()) fillBox(shown, box, 0);
  return shown;
}

/** Returns a function that must be called with each frame of a stack in order, and returns that frame's mask. */
export function createMasker(
  detector: AnnotationDetector,
  choice: MaskChoice,
  info: StackInfo,
  hints: ScanHints,
): (grey: Plane, colours?: ColourFrame) => Promise<FrameMask> {
  checkMask(choice, info);
  const detectMask = createMaskTracker(detector, hints);
  if (choice === 'auto') return detectMask;
  const planes = choice === 'none' || ArrayBuffer.isView(choice) ? undefined : readMaskPlanes(choice, info);
  let current = ArrayBuffer.isView(choice) ? thresholdSamples(info, choice, 0, false) : createFullPlane(info);
  let tint: Tint | undefined;
  const detectionMutex = new Mutex();
  return async (grey, colours) => {
    const filtered: Plane = (await planes?.next())?.value ?? current;
    current = filtered;
    tint ??= colours && estimateTint(colours);
    const findShown = async () =>
      isTextPage(grey.data, grey)
        ? createPlane(grey)
        : restrictShown(choice, filtered, await detectMask(grey, colours));
    return { filtered, tint, shown: memoizeAsync(() => detectionMutex.runExclusive(findShown)) };
  };
}

/** Returns the mask of a frame that contains no scan. */
export function createEmptyMask(info: StackInfo): FrameMask {
  const empty = createPlane(info);
  return { filtered: empty, shown: async () => empty };
}
