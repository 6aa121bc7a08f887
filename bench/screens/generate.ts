// Generates whole scanner screens with a known class for each pixel. docs/masks.md lists what varies.
import type { Modality } from '../../src/data/modality.ts';
import { clamp } from '../../src/util/math.ts';
import type { Random } from '../../src/util/random.ts';
import { captureScreen } from './capture.ts';
import { FONTS, type ScreenSet } from './fonts.ts';
import { formatGrey, type LabelledScreen, Layers, type Rectangle, selectItem } from './layers.ts';
import { drawPoint, MarkPainter } from './marks.ts';
import { paintFlow, paintScan, paintTrace } from './panes.ts';
import { drawPhrase, paintText, type TextStyle } from './text.ts';
import { createTissueTile, TINTS, type Tissue } from './tissue.ts';

/** A `screen` has text and marks, a `bare` scan has neither, and a `page` has only text and marks. */
export type ScreenKind = 'screen' | 'bare' | 'page';

export interface ScreenRequest {
  set: ScreenSet;
  kind: ScreenKind;
  tissue: Tissue;
  /** Multiplies the number of annotations over the scan. With 1, there are about as many as on a measured image. */
  density?: number;
}

const COLOURS = ['#ffff00', '#00ff00', '#00ffff', '#ffb040', '#80c0ff', '#f0e080', '#ff6060', '#60e0a0'];
/** Annotations are drawn to be legible, so a grey one exceeds the mean level under it by at least this much. */
const MIN_CONTRAST = 100;
const MIN_TEXT_PX = 10;

class ScreenPainter {
  readonly layers: Layers;
  readonly #random: Random;
  readonly #set: ScreenSet;
  /** Keeps the text of a screen that will be reduced at `MIN_TEXT_PX`, and that of an enlarged one moderate. */
  readonly #textRangePx: [number, number];

  constructor(random: Random, set: ScreenSet, scale: number) {
    const width = Math.round(random.integer(480, 800) / Math.sqrt(scale));
    this.layers = new Layers({ width, height: Math.round(width * random.uniform(0.65, 0.85)) });
    this.#random = random;
    this.#set = set;
    this.#textRangePx = [MIN_TEXT_PX / Math.min(scale, 1), Math.max(40 / scale, 18)];
  }

  /** Returns a colour that is legible over `level`. */
  drawColour(level: number): string {
    const random = this.#random;
    if (level > 190) return formatGrey(random.uniform(0, 70));
    if (random.bernoulli(0.2)) return selectItem(random, COLOURS);
    return formatGrey(random.bernoulli(0.5) ? 255 : random.uniform(clamp(level + MIN_CONTRAST, 110, 255), 255));
  }

  #drawTextStyle(level: number): TextStyle {
    const random = this.#random;
    const [minPx, maxPx] = this.#textRangePx;
    const isBacked = level <= 190 && random.bernoulli(0.2);
    return {
      font: selectItem(random, FONTS[this.#set]),
      sizePx: Math.round(minPx * (maxPx / minPx) ** (random.uniform() ** 1.7)),
      colour: this.drawColour(level),
      backing: isBacked ? selectItem(random, ['outline', 'shadow', 'panel'] as const) : undefined,
      letterSpacingPx: random.bernoulli(0.2) ? random.uniform(0.5, 3) : 0,
    };
  }

  paintParagraph([x, y]: readonly number[], level: number, lineCount: number, maxWordCount: number, radians = 0) {
    const random = this.#random;
    const style = this.#drawTextStyle(level);
    const pitchPx = style.sizePx * random.uniform(1.05, 1.7);
    for (let line = 0; line < lineCount; line++) {
      const phrase = drawPhrase(random, style.font.script, random.integer(1, maxWordCount));
      paintText(this.layers, phrase, [x, y + style.sizePx + line * pitchPx], style, radians);
    }
  }

  #createMarkPainter(level: number): MarkPainter {
    const random = this.#random;
    return new MarkPainter(this.layers, random, {
      colour: this.drawColour(level),
      strokePx: selectItem(random, [1, 1, 1, 1.5, 2, 2, 3]),
      isOutlined: level <= 190 && random.bernoulli(0.2),
    });
  }

  /** Paints a banner, columns of settings, a grey bar, a scale and an ECG. Some of them overlap the scan. */
  paintSurround(level: number): void {
    const { layers } = this;
    const random = this.#random;
    const { width, height } = layers.size;
    const bannerLevel = random.bernoulli(0.5) ? level : selectItem(random, [30, 50, 70, 100, 210]);
    const banner = Object.assign(layers.getContext('panel'), { fillStyle: formatGrey(bannerLevel) });
    if (bannerLevel !== level) banner.fillRect(0, 0, width, Math.round(0.08 * height));
    this.paintParagraph([random.uniform(2, 60), 2], bannerLevel, 1, 6);
    this.paintParagraph([4, 0.12 * height], level, random.integer(1, 6), 1);
    this.paintParagraph([0.86 * width, random.uniform(0.5, 0.8) * height], level, random.integer(0, 4), 1);
    const marks = this.#createMarkPainter(level);
    const drawRightPoint = () => drawPoint(random, { left: 0.88 * width, top: 0.1 * height, width: 40, height: 30 });
    if (random.bernoulli(0.6)) marks.paintBar(drawRightPoint());
    if (random.bernoulli(0.6)) marks.paintScale(drawRightPoint());
    if (random.bernoulli(0.3)) marks.paintEcg([random.integer(10, 100), Math.round(0.95 * height)]);
  }

  /** Paints `count` labels and as many marks within `box`, whose mean grey level is `level`. */
  paintAnnotations(box: Rectangle, level: number, count: number): void {
    const random = this.#random;
    for (let index = 0; index < count; index++) {
      const radians = random.bernoulli(0.03) ? -Math.PI / 2 : 0;
      const lineCount = radians === 0 && random.bernoulli(0.2) ? 2 : 1;
      const [x, y] = drawPoint(random, box);
      this.paintParagraph([x - 40, y - 10], level, lineCount, 2, radians);
      const method = random.bernoulli(0.8)
        ? selectItem(random, ['paintCalipers', 'paintCalipers', 'paintLine', 'paintBox', 'paintEllipse'] as const)
        : selectItem(random, ['paintSymbol', 'paintSymbol', 'paintScale', 'paintEcg', 'paintBar'] as const);
      this.#createMarkPainter(level)[method](drawPoint(random, box));
    }
  }
}

const insetRectangle = ({ left, top, width, height }: Rectangle, x: number, y: number): Rectangle => ({
  left: Math.round(left + x * width),
  top: Math.round(top + y * height),
  width: Math.round((1 - 2 * x) * width),
  height: Math.round((1 - 2 * y) * height),
});

function paintPage(painter: ScreenPainter, random: Random, level: number): void {
  const page = { left: 0, top: 0, ...painter.layers.size };
  const columnCount = random.integer(1, 3);
  for (let column = 0; column < columnCount; column++)
    painter.paintParagraph(
      [10 + (column * page.width) / columnCount, 10],
      level,
      random.integer(4, 30),
      6 / columnCount,
    );
  painter.paintAnnotations(page, level, random.integer(0, 1));
}

function paintExamination(painter: ScreenPainter, random: Random, level: number, request: ScreenRequest): void {
  const { kind, tissue, density = 1 } = request;
  const { layers } = painter;
  const isUltrasound = tissue.modality === 'ultrasound';
  const tint = isUltrasound && random.bernoulli(0.1) ? selectItem(random, [TINTS.sepia, TINTS.blue]) : TINTS.grey;
  const { tile, meanLevel } = createTissueTile(random, tissue, tint);
  const frame = { left: 0, top: 0, ...layers.size };
  const isCropped = random.bernoulli(kind === 'bare' ? 0.5 : 0.2);
  // A cropped figure often retains a thin border.
  const border = random.bernoulli(0.3) ? random.uniform(0.004, 0.03) : 0;
  const box = isCropped
    ? insetRectangle(frame, border, border)
    : insetRectangle(frame, random.uniform(0.05, 0.2), random.uniform(0.09, 0.14));
  const isDoppler = isUltrasound && kind === 'screen' && random.bernoulli(0.25);
  if (isDoppler && !isCropped && random.bernoulli(0.5)) {
    const pane = { ...insetRectangle(frame, 0.06, 0.34), top: Math.round(0.58 * frame.height) };
    paintTrace(layers, random, tile, pane, painter.drawColour(level));
    Object.assign(box, insetRectangle(frame, 0.28, 0.29), { top: box.top - Math.round(0.01 * frame.height) });
  }
  paintScan(layers, random, tile, box, isUltrasound && !isCropped && random.bernoulli(0.65));
  if (kind === 'bare') return;
  if (isDoppler) paintFlow(layers, random, insetRectangle(box, 0.33, 0.33));
  if (!isCropped) painter.paintSurround(level);
  const count = Math.ceil((density * random.uniform(0, 2) * box.width * box.height) / 400 ** 2);
  painter.paintAnnotations(insetRectangle(box, 0.1, 0.1), Math.min(meanLevel, 190), count);
}

export async function generateScreen(
  random: Random,
  request: ScreenRequest,
): Promise<LabelledScreen & { modality: Modality }> {
  const isResized = random.bernoulli(0.35);
  const scale = !isResized ? 1 : random.bernoulli(0.35) ? random.uniform(0.55, 1) : random.logUniform(1, 3.2);
  const painter = new ScreenPainter(random, request.set, scale);
  const { layers } = painter;
  const isWhite = random.bernoulli(request.kind === 'page' ? 0.4 : request.tissue.modality === 'oct' ? 0.25 : 0.06);
  const level = isWhite ? 255 : random.bernoulli(0.75) ? 0 : random.integer(1, 45);
  const background = Object.assign(layers.getContext('background'), { fillStyle: formatGrey(level) });
  background.fillRect(0, 0, layers.size.width, layers.size.height);
  if (request.kind === 'page') paintPage(painter, random, level);
  else paintExamination(painter, random, level, request);
  const screen = await captureScreen(random, layers.composite(random.bernoulli(0.65)), scale);
  return { ...screen, modality: request.tissue.modality };
}
