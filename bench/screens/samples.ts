// Cuts generated screens into the annotation network's training samples.
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import {
  CELL_CLASSES,
  CELL_PX,
  type CellWindow,
  computePeakLevels,
  INPUT_CHANNEL_COUNT,
  writeCellChannels,
} from '../../src/mask/cells.ts';
import { ceilDiv, clamp, splitIntoChunks } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import { generateScreen, type ScreenKind } from './generate.ts';
import { CLASSES, type LabelledScreen } from './layers.ts';
import type { Tissue } from './tissue.ts';

const SAMPLE_CELLS = 88;
const SAMPLE_PX = CELL_PX * SAMPLE_CELLS;
const WINDOWS_PER_SCREEN = 10;
const ANNOTATION_DENSITY = 7;
export const SCREENS_PER_TISSUE = 2;

export interface Sample {
  input: { shape: [number, number, number]; data: Uint8Array };
  target: { shape: [number, number, number]; data: Uint8Array };
}

/** Returns the class of each cell of `window`, and the fraction of cells that show the scan. */
function labelCells({ width, labels }: LabelledScreen, { leftPx, topPx }: CellWindow) {
  const classes = new Uint8Array(SAMPLE_CELLS ** 2);
  let scanCellCount = 0;
  for (let cell = 0; cell < classes.length; cell++) {
    const [x, y] = [leftPx + CELL_PX * (cell % SAMPLE_CELLS), topPx + CELL_PX * Math.floor(cell / SAMPLE_CELLS)];
    let label = 0;
    for (let row = y - 1; row <= y + CELL_PX; row++) {
      for (let column = Math.max(x - 1, 0); column <= Math.min(x + CELL_PX, width - 1); column++)
        label = Math.max(label, labels[row * width + column] ?? 0);
    }
    if (label === CLASSES.scan) scanCellCount++;
    if (label >= CLASSES.mark) classes[cell] = label === CLASSES.text ? CELL_CLASSES.text : CELL_CLASSES.mark;
  }
  return { classes, scanFraction: scanCellCount / classes.length };
}

function* cutSamples(random: Random, screen: LabelledScreen): Generator<Sample> {
  const levels = { ...screen, data: computePeakLevels(screen.data, screen.channels) };
  for (let index = 0; index < WINDOWS_PER_SCREEN; index++) {
    const [leftPx, topPx] = [screen.width, screen.height].map((sidePx) =>
      // Clamping favours windows at the frame's edges.
      clamp(random.integer(-20, sidePx - SAMPLE_PX + 20), 0, sidePx - SAMPLE_PX),
    );
    const window = { leftPx, topPx, columnCount: SAMPLE_CELLS, rowCount: SAMPLE_CELLS };
    const { classes, scanFraction } = labelCells(screen, window);
    // Flat backgrounds are easy to learn, so most windows without a scan are dropped.
    if (!random.bernoulli(0.25 + scanFraction)) continue;
    const data = writeCellChannels(levels, window, new Uint8Array(SAMPLE_PX ** 2));
    yield {
      input: { shape: [INPUT_CHANNEL_COUNT, SAMPLE_CELLS, SAMPLE_CELLS], data },
      target: { shape: [1, SAMPLE_CELLS, SAMPLE_CELLS], data: classes },
    };
  }
}

interface SampleRequest {
  /** Each gives `SCREENS_PER_TISSUE` consecutive screens. */
  tissues: Tissue[];
  seed: number;
  firstScreen: number;
}

async function generateChunk({ tissues, seed, firstScreen }: SampleRequest): Promise<Sample[]> {
  const samples: Sample[] = [];
  for (let offset = 0; offset < SCREENS_PER_TISSUE * tissues.length; offset++) {
    const random = new Random(seed, firstScreen + offset);
    const kind: ScreenKind = random.bernoulli(0.8) ? 'screen' : random.bernoulli(0.8) ? 'bare' : 'page';
    const tissue = tissues[Math.floor(offset / SCREENS_PER_TISSUE)];
    const screen = await generateScreen(random, { set: 'training', kind, tissue, density: ANNOTATION_DENSITY });
    samples.push(...cutSamples(random, screen));
  }
  return samples;
}

/** Draws the screens in one worker thread for each core. The result does not depend on their number. */
export async function generateSamples(tissues: Tissue[], seed: number): Promise<Sample[]> {
  const chunks = splitIntoChunks(tissues.length, ceilDiv(tissues.length, availableParallelism()));
  const pendingChunks = chunks.map(async ({ first, count }): Promise<Sample[]> => {
    const request = { tissues: tissues.slice(first, first + count), seed, firstScreen: SCREENS_PER_TISSUE * first };
    await using worker = new Worker(import.meta.filename, { workerData: request });
    return (await once(worker, 'message'))[0];
  });
  return (await Promise.all(pendingChunks)).flat();
}

if (import.meta.main) parentPort?.postMessage(await generateChunk(workerData));
