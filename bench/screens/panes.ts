// The parts of a screen that show echoes: the scan, colour flow, and spectral or M-mode traces.
import { type Canvas, Path2D, PathOp } from '@napi-rs/canvas';
import { createArray } from '../../src/util/math.ts';
import type { Random } from '../../src/util/random.ts';
import { type Layers, type Rectangle, selectItem } from './layers.ts';
import { drawPoint } from './marks.ts';

/** Fills `path` with `tile`, enlarged by `scales` along x and y. */
function fillWithTile(
  layers: Layers,
  pixelClass: 'scan' | 'trace',
  random: Random,
  { path, tile, scales = [1, 1] }: { path: Path2D; tile: Canvas; scales?: number[] },
): void {
  const context = layers.getContext(pixelClass);
  const { width, height } = layers.size;
  const [x, y] = [random.integer(0, tile.width), random.integer(0, tile.height)];
  context.save();
  context.clip(path);
  context.scale(scales[0], scales[1]);
  context.translate(-x, -y);
  Object.assign(context, { fillStyle: context.createPattern(tile, 'repeat') });
  context.fillRect(x, y, width / scales[0], height / scales[1]);
  context.restore();
}

const createRectanglePath = ({ left, top, width, height }: Rectangle) =>
  new Path2D(`M${left},${top}h${width}v${height}h${-width}z`);

/** Returns the outline of a phased or curved array's sector that fits `box`. */
function drawSectorPath(random: Random, { left, top, width, height }: Rectangle): Path2D {
  const halfAngle = random.uniform(0.45, 0.8);
  const innerRadius = random.bernoulli(0.5) ? 0 : height * random.uniform(0.15, 0.5);
  const [x, y] = [left + width / 2, top - innerRadius * Math.cos(halfAngle)];
  const sector = new Path2D();
  sector.arc(x, y, top + height - y, Math.PI / 2 - halfAngle, Math.PI / 2 + halfAngle);
  sector.arc(x, y, innerRadius, Math.PI / 2 + halfAngle, Math.PI / 2 - halfAngle, true);
  return sector.op(createRectanglePath({ left, top, width, height }), PathOp.Intersect);
}

export function paintScan(layers: Layers, random: Random, tile: Canvas, box: Rectangle, isSector: boolean): void {
  const path = isSector ? drawSectorPath(random, box) : createRectanglePath(box);
  fillWithTile(layers, 'scan', random, { tile, path });
  if (isSector || random.bernoulli(0.6)) return;
  // The face of a linear array reverberates, which gives straight, bright lines at the top.
  const context = layers.getContext('scan');
  const [depthPx, lineCount] = [random.uniform(5, 20), random.integer(1, 3)];
  const lines = context.createLinearGradient(0, box.top, 0, box.top + depthPx);
  for (let stop = 0; stop <= 2 * lineCount; stop++)
    lines.addColorStop(stop / (2 * lineCount), `rgba(255,255,255,${(stop % 2) * random.uniform(0.3, 0.9)})`);
  Object.assign(context, { fillStyle: lines }).fillRect(box.left, box.top, box.width, depthPx);
}

const FLOW_PALETTES = [
  ['#ffd040', '#e02000', '#700000'],
  ['#40d0ff', '#0040e0', '#000080'],
  ['#ffff60', '#ff8000', '#902000'],
];

/** Paints the thin, winding vessels of power Doppler, from their dark rims to their bright cores. */
function paintVesselTree(layers: Layers, random: Random, box: Rectangle): void {
  const context = Object.assign(layers.getContext('flow'), { lineCap: 'round', lineJoin: 'round' });
  const vessels = createArray(random.integer(10, 50), () => {
    let radians = random.uniform(0, 2 * Math.PI);
    const steps = createArray(random.integer(1, 7), () => {
      radians += random.normal(0, 0.6);
      return [4 * Math.cos(radians), 4 * Math.sin(radians)];
    });
    return { path: new Path2D(`M${drawPoint(random, box)}l${steps.join('l')}`), widthPx: random.logUniform(3, 9) };
  });
  for (const [index, strokeStyle] of selectItem(random, FLOW_PALETTES).toReversed().entries()) {
    for (const { path, widthPx } of vessels)
      Object.assign(context, { strokeStyle, lineWidth: widthPx * (1 - 0.3 * index) }).stroke(path);
  }
}

/** Paints a few large vessels, or many small ones. */
export function paintFlow(layers: Layers, random: Random, box: Rectangle): void {
  if (random.bernoulli(0.55)) paintVesselTree(layers, random, box);
  else paintVesselSections(layers, random, box);
}

function paintVesselSections(layers: Layers, random: Random, box: Rectangle): void {
  const context = layers.getContext('flow');
  const radiusPx = random.logUniform(3, 30);
  for (let count = Math.ceil(120 / radiusPx); count > 0; count--) {
    context.translate(...drawPoint(random, box));
    context.rotate(random.uniform(0, Math.PI));
    context.scale(radiusPx * random.uniform(0.7, 2), radiusPx * random.uniform(0.3, 0.8));
    const gradient = context.createRadialGradient(0, 0, 0, 0, 0, 1);
    for (const [index, colour] of selectItem(random, FLOW_PALETTES).entries()) gradient.addColorStop(index / 2, colour);
    const corners = createArray(14, (index) =>
      [Math.cos, Math.sin].map((project) => random.uniform(0.75, 1.1) * project((index * Math.PI) / 7)),
    );
    context.fillStyle = gradient;
    context.fill(new Path2D(`M${corners.join('L')}z`));
    context.resetTransform();
  }
}

/** Paints an M-mode pane, whose speckle is stretched along time, or a spectrum with its baseline in `lineColour`. */
export function paintTrace(layers: Layers, random: Random, tile: Canvas, box: Rectangle, lineColour: string): void {
  if (random.bernoulli(0.4)) {
    const scales = [random.uniform(15, 40), 1];
    fillWithTile(layers, 'trace', random, { tile, path: createRectanglePath(box), scales });
    return;
  }
  const { left, top, width, height } = box;
  const [baseline, periodPx] = [Math.round(top + 0.8 * height), random.uniform(20, 50)];
  const envelope = createArray(width, (x) => [
    left + x,
    baseline - 0.8 * height * (0.25 + 0.65 * Math.sin(x / periodPx) ** 8 + random.uniform(0, 0.06)),
  ]);
  const path = new Path2D(`M${left},${baseline}L${envelope.join('L')}V${baseline}z`);
  fillWithTile(layers, 'trace', random, { tile, path, scales: [0.4, random.uniform(2, 4)] });
  Object.assign(layers.getContext('mark'), { fillStyle: lineColour }).fillRect(left, baseline, width, 1);
}
