// Scores masks against the labels of generated screens.
import { computeBrightness } from '../../src/data/image.ts';
import type { Modality } from '../../src/data/modality.ts';
import type { Plane } from '../../src/data/plane.ts';
import type { AnnotationDetector } from '../../src/mask/detector.ts';
import { dilateMask } from '../../src/mask/plane.ts';
import { describeColours } from '../../src/mask/tint.ts';
import { createMaskTracker } from '../../src/mask/tracker.ts';
import { Random } from '../../src/util/random.ts';
import { generateScreen, type ScreenKind } from './generate.ts';
import { CLASSES, type LabelledScreen } from './layers.ts';
import type { Tissue } from './tissue.ts';

export type TestScreen = LabelledScreen & { modality: Modality; kind: ScreenKind };

/** The pixels that are filtered, and those that redaction retains. */
export interface Masks {
  filtered: Plane;
  shown: Plane;
}

/** Tissue this close to an annotation, colour flow or the scan's edge is not scored, since the mask has a margin. */
const MARGIN_PX = 4;
/** Tissue that is clipped to black has no speckle to filter, and blanking does not change it. */
const MAX_BLACK_LEVEL = 2;
/** Over the scan, only light pixels are scored: black text and the dark end of a grey bar may be invisible there. */
const MIN_LIGHT_LEVEL = 96;
const KIND_CYCLE = ['screen', 'screen', 'bare', 'screen', 'screen', 'bare', 'screen', 'page'] as const;

export async function generateTestScreen(tissues: Tissue[], seed: number, index: number): Promise<TestScreen> {
  const kind = KIND_CYCLE[index % KIND_CYCLE.length];
  const request = { set: 'test', kind, tissue: tissues[index % tissues.length], density: 2 } as const;
  return { ...(await generateScreen(new Random(seed, index), request)), kind };
}

export async function findMasks(detector: AnnotationDetector, screen: Omit<TestScreen, 'kind'>): Promise<Masks> {
  const { width, height, channels, data, modality } = screen;
  const grey = { width, height, data: computeBrightness(screen) as Uint8Array };
  const mask = await createMaskTracker(detector, { modality })(grey, describeColours(data, channels, grey, [0, 255]));
  return { filtered: mask.filtered, shown: await mask.shown() };
}

/** Returns, for each metric, the number of pixels or screens that meet it and the number that it covers. */
export function countOutcomes(screen: TestScreen, { filtered, shown }: Masks): Record<string, [number, number]> {
  const { kind, labels } = screen;
  if (kind === 'page') return { 'pages of text left unfiltered': [Number(!filtered.data.includes(1)), 1] };
  const findNear = (isSelected: (label: number) => boolean) =>
    dilateMask({ ...screen, data: labels.map((label) => Number(isSelected(label))) }, MARGIN_PX).data;
  const nearScan = findNear((label) => label === CLASSES.scan);
  const nearOther = findNear((label) => label !== CLASSES.scan);
  const grey = computeBrightness(screen);
  const countFlags = ({ data }: Plane, flag: number, isCovered: (pixel: number) => unknown): [number, number] => {
    let [matchCount, coveredCount] = [0, 0];
    for (let pixel = 0; pixel < data.length; pixel++) {
      if (!isCovered(pixel)) continue;
      coveredCount++;
      if (data[pixel] === flag) matchCount++;
    }
    return [matchCount, coveredCount];
  };
  const isTissue = (pixel: number) => !nearOther[pixel] && grey[pixel] > MAX_BLACK_LEVEL;
  if (kind === 'bare') {
    return {
      'bare scans: tissue filtered': countFlags(filtered, 1, isTissue),
      'bare scans: tissue blanked': countFlags(shown, 0, isTissue),
    };
  }
  // Some screens are converted to grey, which leaves nothing to tell flow from tissue.
  const isColoured = (pixel: number) => screen.data[4 * pixel] !== screen.data[4 * pixel + 2];
  const selectOverScan = (label: number) => (pixel: number) =>
    labels[pixel] === label && nearScan[pixel] && grey[pixel] >= MIN_LIGHT_LEVEL;
  return {
    'all text blanked': countFlags(shown, 0, (pixel) => labels[pixel] === CLASSES.text),
    'light text over the scan blanked': countFlags(shown, 0, selectOverScan(CLASSES.text)),
    'light text over the scan kept': countFlags(filtered, 0, selectOverScan(CLASSES.text)),
    'light marks over the scan kept': countFlags(filtered, 0, selectOverScan(CLASSES.mark)),
    'tissue filtered': countFlags(filtered, 1, isTissue),
    'colour flow kept': countFlags(filtered, 0, (pixel) => labels[pixel] === CLASSES.flow && isColoured(pixel)),
    'trace panes kept': countFlags(filtered, 0, (pixel) => labels[pixel] === CLASSES.trace),
    'background kept': countFlags(filtered, 0, (pixel) => labels[pixel] === CLASSES.background && !nearScan[pixel]),
  };
}

/** Pools the results of `countOutcomes`, and returns each metric in percent. */
export function computePercentages(outcomes: Record<string, [number, number]>[]): Record<string, number> {
  const groups = Map.groupBy(outcomes.flatMap(Object.entries), ([metric]) => metric);
  return Object.fromEntries(
    groups.entries().map(([metric, entries]) => {
      const sumCounts = (index: number) => entries.reduce((sum, [, counts]) => sum + counts[index], 0);
      return [metric, Number(((100 * sumCounts(0)) / sumCounts(1)).toFixed(2))];
    }),
  );
}
