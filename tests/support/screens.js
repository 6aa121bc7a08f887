// Synthetic scanner screens, with a ground-truth kind for every pixel. Their speckle is from the sample scan.
import { bytesSource, createStackBlob, openStack } from '../../src/formats/formats.ts';
import { readImage } from '../../src/node/index.ts';
import { Random } from '../../src/util/random.ts';

const sample = await readImage('examples/sample.png');

/** `text` is the text outside the scan; `marks` are drawn over it. */
export const KINDS = { background: 0, tissue: 1, text: 2, marks: 3, flow: 4, trace: 5, name: 6 };
export const TINTS = {
  grey: (level) => [level, level, level],
  sepia: (level) => [255 * (level / 255) ** 0.75, level, 255 * (level / 255) ** 1.5],
  blue: (level) => [0.8 * level, level, Math.min(255, 1.25 * level)],
};

/** Strokes of a glyph, in a cell of 1 x 2. */
const STROKES = [
  [0, 0, 1, 0],
  [0, 1, 1, 1],
  [0, 2, 1, 2],
  [1, 0, 1, 2],
  [0, 0, 1, 2],
  [0, 1, 1, 0],
];

const reflectPosition = (position, length) => Math.abs(((position + length - 1) % (2 * length - 2)) - length + 1);
const sampleSpeckle = (x, y) =>
  sample.data[reflectPosition(y, sample.height) * sample.width + reflectPosition(x, sample.width)];

/** Whether a point lies in a probe's view, with x from -0.5 to 0.5 and depth from 0 to 1. */
const PROBES = {
  linear: (x, depth) => Math.abs(x) < 0.4 && depth >= 0 && depth < 1,
  sector: (x, depth) => Math.abs(x) < 0.72 * depth && Math.hypot(1.4 * x, depth) < 1,
  convex: (x, depth) => Math.abs(x) < 0.4 * (depth + 0.35) && Math.abs(Math.hypot(1.3 * x, depth + 0.35) - 0.87) < 0.47,
};

class Screen {
  constructor(width, height, background) {
    Object.assign(this, { width, height, channels: 3 });
    this.data = new Uint8Array(3 * width * height).fill(background);
    this.kinds = new Uint8Array(width * height);
  }

  /**
   * `getColour` returns [red, green, blue] with an optional coverage, or a falsy value to leave the pixel unchanged.
   */
  paintBox([left, top, right, bottom], kind, getColour) {
    for (let y = Math.max(Math.floor(top), 0); y < Math.min(bottom, this.height); y++) {
      for (let x = Math.max(Math.floor(left), 0); x < Math.min(right, this.width); x++) {
        const [red, green, blue, coverage = 1] = getColour(x, y) || [0, 0, 0, 0];
        const pixel = y * this.width + x;
        if (coverage <= 0) continue;
        for (const [channel, level] of [red, green, blue].entries()) {
          this.data[3 * pixel + channel] += Math.round(coverage * (level - this.data[3 * pixel + channel]));
        }
        if (coverage >= 0.5) this.kinds[pixel] = kind;
      }
    }
  }

  drawLine([x0, y0, x1, y1], kind, { colour, strokePx, smooth }) {
    const box = [Math.min(x0, x1) - 4, Math.min(y0, y1) - 4, Math.max(x0, x1) + 4, Math.max(y0, y1) + 4];
    const lengthSquared = (x1 - x0) ** 2 + (y1 - y0) ** 2 || 1;
    this.paintBox(box, kind, (x, y) => {
      const along = Math.min(Math.max(((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / lengthSquared, 0), 1);
      const inside = strokePx / 2 + 0.5 - Math.hypot(x - x0 - along * (x1 - x0), y - y0 - along * (y1 - y0));
      return [...colour, smooth ? Math.min(inside, 1) : Number(inside >= 0.5)];
    });
  }

  drawText(left, top, letters, kind, strokeStyle, random) {
    const size = strokeStyle.letterPx;
    for (let x = left; x < left + letters * (size + 5); x += size + 5) {
      const strokes = [[0, 0, 0, 2], ...[0, 1].map(() => STROKES[random.integer(0, STROKES.length - 1)])];
      for (const [a, b, c, d] of strokes)
        this.drawLine([x + a * size, top + b * size, x + c * size, top + d * size], kind, strokeStyle);
    }
  }
}

function paintPane(screen, pane, box, { frame, tint }) {
  const [left, top, right, bottom] = box;
  const random = new Random(frame, 7);
  const middle = Math.round(top + 0.7 * (bottom - top));
  if (pane === 'm-mode') {
    const getWallRow = (x, y) => Math.round(y + ((8 * (y - top)) / (bottom - top)) * Math.sin((x + frame) / 25));
    screen.paintBox(box, KINDS.trace, (x, y) =>
      tint(0.8 * sampleSpeckle(90 + (x >> 5), getWallRow(x, y)) + random.integer(0, 20)),
    );
    return;
  }
  const getSpeed = (x) => (middle - top) * (0.25 + 0.7 * Math.sin((x + 3 * frame) / 40) ** 8);
  screen.paintBox(
    box,
    KINDS.trace,
    (x, y) => y < middle && middle - y < getSpeed(x) && tint(sampleSpeckle(y + 40, x + frame)),
  );
  screen.drawLine([left, middle, right, middle], KINDS.text, { colour: [220, 220, 220], strokePx: 1 });
}

/** Speckle, flow and the ECG change with `frame`, and so does the name over the scan, unless `nameSeed` is given. */
export function makeScreen({
  width = 640,
  height = 480,
  probe = 'sector',
  background = 0,
  tint = 'grey',
  gain = 0.7,
  annotationColour = [255, 255, 255],
  strokePx = 1.5,
  smooth = true,
  flow = false,
  calipers = true,
  pane = undefined,
  depth = 1,
  frame = 0,
  nameSeed = frame >> 1,
} = {}) {
  const screen = new Screen(width, height, background);
  const random = new Random(1, 5);
  const strokeStyle = { colour: annotationColour, strokePx, smooth, letterPx: Math.round(height / 80) };
  const [top, depthPx] = [0.13 * height, (pane ? 0.36 : 0.72) * height * depth];
  const toScreenPoint = (x, depthFraction) => [
    Math.round(width / 2 + 1.3 * depthPx * x),
    Math.round(top + depthPx * depthFraction),
  ];
  screen.paintBox([0, 0, width, height], KINDS.tissue, (x, y) => {
    const level = gain * sampleSpeckle(x + 37 * frame, y + 53 * frame) * (1 - (0.3 * y) / height);
    return PROBES[probe]((x - width / 2) / (1.3 * depthPx), (y - top) / depthPx) && TINTS[tint](level);
  });
  if (pane)
    paintPane(screen, pane, [0.06 * width, 0.54 * height, 0.9 * width, 0.88 * height], { frame, tint: TINTS[tint] });

  screen.paintBox([0, 0, width, 0.07 * height], KINDS.background, () => [58, 58, 58]);
  screen.drawText(10, 8, 24, KINDS.text, strokeStyle, random);
  for (let row = 0; row < 5; row++)
    screen.drawText(6, Math.round((0.11 + 0.045 * row) * height), 4, KINDS.text, strokeStyle, random);
  const bar = [width - 30, 0.15 * height, width - 16, 0.45 * height];
  screen.paintBox(bar, KINDS.text, (_, y) => TINTS[tint](255 * (1 - (y - bar[1] + 1) / (bar[3] - bar[1] + 1))));
  const getEcgRow = (x) => 0.95 * height - 20 * Math.sin((x + 5 * frame) / 30) ** 40;
  for (let x = 40; x < 0.8 * width; x += 2)
    screen.drawLine([x, getEcgRow(x), x + 2, getEcgRow(x + 2)], KINDS.text, strokeStyle);

  if (flow) {
    const [x0, y0] = toScreenPoint(-0.1 + 0.02 * frame, 0.45);
    screen.paintBox([x0 - 30, y0 - 30, x0 + 30, y0 + 30], KINDS.flow, (x, y) => {
      const speed = 1 - Math.hypot((x - x0) / 30, (y - y0) / 14);
      return speed > 0 && (x < x0 ? [90 + 160 * speed, 120 * speed ** 2, 0] : [0, 120 * speed ** 2, 90 + 160 * speed]);
    });
  }
  if (calipers) {
    const ends = [toScreenPoint(0.05, 0.35), toScreenPoint(0.2, 0.7)];
    for (const [x, y] of ends) {
      screen.drawLine([x - 6, y, x + 6, y], KINDS.marks, strokeStyle);
      screen.drawLine([x, y - 6, x, y + 6], KINDS.marks, strokeStyle);
    }
    for (let fraction = 0.15; fraction < 0.9; fraction += 0.1) {
      const dot = [0, 1].map((axis) => Math.round(ends[0][axis] + fraction * (ends[1][axis] - ends[0][axis])));
      screen.drawLine([...dot, ...dot], KINDS.marks, { ...strokeStyle, strokePx: 2.5 });
    }
    screen.drawText(...toScreenPoint(-0.25, 0.7), 6, KINDS.name, strokeStyle, new Random(nameSeed, 9));
  }
  return screen;
}

export const convertToGrey = (screen) => ({
  ...screen,
  channels: 1,
  data: screen.data.filter((_, index) => index % 3 === 1),
});

export async function readAllFrames(stack) {
  const frames = [];
  for await (const frame of stack.frames()) frames.push(frame);
  return frames;
}

/** Wraps images of one size and sample type as a stack reader. */
export const createImageStack = (images, info = {}) => ({
  info: {
    ...{ width: images[0].width, height: images[0].height, channels: images[0].channels, frames: images.length },
    ...{ sampleType: images[0].data.constructor.name.slice(0, -5).toLowerCase(), spacingMm: null, inverted: false },
    ...{ regions: [], warnings: [], ...info },
  },
  async *frames() {
    for (const { data } of images) yield data;
  },
});

export async function encodeStack(stack, format) {
  const writer = await createStackBlob(stack.info, { format, description: '' });
  for await (const frame of stack.frames()) await writer.append(frame);
  await writer.finish();
  return new Uint8Array(await writer.blob().arrayBuffer());
}

export async function roundTripJpeg(screen) {
  const [data] = await readAllFrames(
    await openStack(bytesSource(await encodeStack(createImageStack([screen]), 'jpeg'))),
  );
  return { ...screen, data };
}
