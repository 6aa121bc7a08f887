// The graphics that scanners draw: calipers, lines, boxes, outlines, symbols, scales, traces and grey bars.
import { Path2D } from '@napi-rs/canvas';
import { createArray } from '../../src/util/math.ts';
import type { Random } from '../../src/util/random.ts';
import { formatGrey, type Layers, type Rectangle, selectItem } from './layers.ts';

export interface MarkStyle {
  colour: string;
  strokePx: number;
  /** Whether strokes have a black outline. */
  isOutlined: boolean;
}

type Point = readonly [number, number];

export const drawPoint = (random: Random, { left, top, width, height }: Rectangle): Point => [
  Math.round(left + random.uniform(0, width)),
  Math.round(top + random.uniform(0, height)),
];

const createPolyline = (points: Point[]) => new Path2D(`M${points.join('L')}`);

export class MarkPainter {
  readonly #layers: Layers;
  readonly #random: Random;
  readonly #style: MarkStyle;

  constructor(layers: Layers, random: Random, style: MarkStyle) {
    this.#layers = layers;
    this.#random = random;
    this.#style = style;
  }

  #strokePath(path: Path2D, lineWidth = this.#style.strokePx, dashes: number[] = []): void {
    const context = this.#layers.getContext('mark');
    // Centres a stroke of odd width on the pixel grid.
    const offset = (Math.round(lineWidth) % 2) / 2;
    context.setTransform(1, 0, 0, 1, offset, offset);
    context.setLineDash(dashes);
    context.lineCap = lineWidth > 2 && this.#random.bernoulli(0.6) ? 'round' : 'square';
    if (this.#style.isOutlined) Object.assign(context, { strokeStyle: 'black', lineWidth: lineWidth + 2 }).stroke(path);
    Object.assign(context, { strokeStyle: this.#style.colour, lineWidth }).stroke(path);
    context.resetTransform();
  }

  /** Strokes `path` with dots, dashes or, at `solidProbability`, a solid line. */
  #strokePatterned(path: Path2D, solidProbability: number): void {
    const random = this.#random;
    if (random.bernoulli(solidProbability)) {
      this.#strokePath(path);
      return;
    }
    const isDotted = random.bernoulli(0.7);
    const widthPx = isDotted ? selectItem(random, [1, 1.5, 2, 2, 2, 3, 3, 4]) : this.#style.strokePx;
    const dashPx = isDotted ? 0.01 : random.integer(2, 9);
    this.#strokePath(path, widthPx, [dashPx, Math.round(widthPx + random.logUniform(2, 14)) - (dashPx % 1)]);
  }

  #drawNearbyPoint([x, y]: Point): Point {
    const random = this.#random;
    const radians = random.bernoulli(0.3) ? (random.integer(0, 3) * Math.PI) / 2 : random.uniform(0, 2 * Math.PI);
    const lengthPx = random.uniform(30, 220);
    return [Math.round(x + lengthPx * Math.cos(radians)), Math.round(y + lengthPx * Math.sin(radians))];
  }

  paintCalipers(start: Point): void {
    const random = this.#random;
    const ends = [start, this.#drawNearbyPoint(start)];
    const [arm, isDiagonal] = [random.integer(3, 9), random.bernoulli(0.35)];
    if (random.bernoulli(0.75)) this.#strokePatterned(createPolyline(ends), 0.15);
    const strokes = isDiagonal
      ? `m${-arm},${-arm}l${2 * arm},${2 * arm}m0,${-2 * arm}l${-2 * arm},${2 * arm}`
      : `m${-arm},0h${2 * arm}m${-arm},${-arm}v${2 * arm}`;
    for (const end of ends) this.#strokePath(new Path2D(`M${end}${strokes}`));
  }

  paintLine(start: Point): void {
    this.#strokePatterned(createPolyline([start, this.#drawNearbyPoint(start)]), 0.35);
  }

  /** A rectangle, or the parallelogram of a steered colour box. */
  paintBox([x, y]: Point): void {
    const random = this.#random;
    const [width, height] = [random.integer(40, 240), random.integer(30, 180)];
    const shear = random.bernoulli(0.3) ? random.integer(-40, 40) : 0;
    const corner = [x - (width >> 1), y - (height >> 1)];
    this.#strokePatterned(new Path2D(`M${corner}h${width}l${shear},${height}h${-width}z`), 0.45);
  }

  paintEllipse([x, y]: Point): void {
    const random = this.#random;
    const path = new Path2D();
    path.ellipse(x, y, random.uniform(15, 110), random.uniform(15, 70), random.uniform(0, Math.PI), 0, 2 * Math.PI);
    this.#strokePatterned(path, 0.3);
  }

  /** A disc, focus triangle, square or arrow. */
  paintSymbol(centre: Point): void {
    const random = this.#random;
    const radius = random.integer(3, 8);
    const outline = selectItem(random, [
      `m${-radius},0a${radius},${radius} 0 1 0 0,-0.01z`,
      `m0,${-radius}l${selectItem(random, [-1.5, 1.5]) * radius},${radius}L${centre}v${radius}z`,
      `h${radius}v${radius}h${-radius}z`,
      `l${2 * radius},${radius / 2}l${-radius / 2},${radius / 2}l${2 * radius},${2 * radius}l-2,2` +
        `l${-2 * radius},${-2 * radius}l${-radius / 2},${radius / 2}z`,
    ]);
    const path = new Path2D(`M${centre}${outline}`);
    this.#strokePath(path);
    if (random.bernoulli(0.7))
      Object.assign(this.#layers.getContext('mark'), { fillStyle: this.#style.colour }).fill(path);
  }

  /** The ticks of a depth or width scale. */
  paintScale([x, y]: Point): void {
    const random = this.#random;
    const [stepPx, tickPx, isVertical] = [random.integer(8, 40), random.integer(1, 6), random.bernoulli(0.7)];
    const ticks = createArray(random.integer(6, 20), (index) => {
      const lengthPx = index % 5 === 0 ? 2 * tickPx : tickPx;
      return isVertical ? `M${x},${y + index * stepPx}h${lengthPx}` : `M${x + index * stepPx},${y}v${lengthPx}`;
    });
    this.#strokePath(new Path2D(ticks.join('')));
  }

  paintEcg([x, y]: Point): void {
    const random = this.#random;
    const [periodPx, heightPx] = [random.uniform(50, 160), random.uniform(10, 40)];
    const computeHeight = (phase: number) => {
      const computeWave = (centre: number, width: number) => Math.exp(-(((phase - centre) / width) ** 2));
      return computeWave(0.3, 0.02) - 0.3 * computeWave(0.34, 0.02) + 0.3 * computeWave(0.6, 0.07);
    };
    const points = createArray(random.integer(100, 400), (step): Point => {
      return [x + step, Math.round(y - heightPx * computeHeight((step / periodPx) % 1) + random.normal(0, 0.3))];
    });
    this.#strokePath(createPolyline(points));
  }

  /** A grey or colour bar. */
  paintBar([x, y]: Point): void {
    const random = this.#random;
    const [thicknessPx, lengthPx] = [random.integer(6, 30), random.integer(50, 220)];
    const isVertical = random.bernoulli(0.85);
    const context = this.#layers.getContext('mark');
    const ramp = context.createLinearGradient(x, y, x + (isVertical ? 0 : lengthPx), y + (isVertical ? lengthPx : 0));
    const stops = random.bernoulli(0.8) ? [formatGrey(255), formatGrey(10)] : ['yellow', 'red', '#111', 'blue', 'cyan'];
    if (random.bernoulli(0.25)) stops.reverse();
    for (const [index, colour] of stops.entries()) ramp.addColorStop(index / (stops.length - 1), colour);
    context.fillStyle = ramp;
    context.fillRect(x, y, isVertical ? thicknessPx : lengthPx, isVertical ? lengthPx : thicknessPx);
  }
}
