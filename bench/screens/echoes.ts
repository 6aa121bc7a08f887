// Adds the echoes that most resemble annotations: fascia, bone, pleura, muscle fascicles and heart walls. They are as
// bright as text, but the beam blurs them and speckle modulates them.
import { createArray } from '../../src/util/math.ts';
import type { Random } from '../../src/util/random.ts';

interface Echo {
  radians: number;
  halfLengthPx: number;
  sigmaPx: number;
  /** The peak grey that it adds, where 1 is white. */
  amplitude: number;
  /** From 0 for a specular echo to 1 for one that is proportional to the speckle under it. */
  speckleWeight: number;
}

/** `greys` is a square of `sidePx`, and `speckle` is the same square without echoes, divided by its mean. */
function addEcho(random: Random, greys: Float32Array, speckle: Float32Array, sidePx: number, echo: Echo): void {
  const { radians, halfLengthPx, sigmaPx, amplitude, speckleWeight } = echo;
  const [centreX, centreY] = createArray(2, () => random.integer(0, sidePx));
  const [cos, sin] = [Math.cos(radians), Math.sin(radians)];
  const curvature = random.bernoulli(0.3) ? 0 : random.normal(0, 0.15) / halfLengthPx;
  const [ripple, phase] = [random.uniform(0.05, 0.4), random.uniform(0, 2 * Math.PI)];
  const waveNumber = random.logUniform(0.08, 0.6);
  const radiusPx = Math.ceil(halfLengthPx + 3 * sigmaPx);
  for (let y = Math.max(centreY - radiusPx, 0); y < Math.min(centreY + radiusPx, sidePx); y++) {
    for (let x = Math.max(centreX - radiusPx, 0); x < Math.min(centreX + radiusPx, sidePx); x++) {
      const along = (x - centreX) * cos + (y - centreY) * sin;
      const normal = ((y - centreY) * cos - (x - centreX) * sin - curvature * along ** 2) / sigmaPx;
      if (Math.abs(normal) > 3.5 || Math.abs(along) > halfLengthPx) continue;
      const taper = Math.cos((0.5 * Math.PI * along) / halfLengthPx) ** 0.8;
      const waves = Math.sin(waveNumber * along + phase) + Math.sin(0.37 * waveNumber * along - phase);
      const pixel = y * sidePx + x;
      const modulation = (1 + 0.5 * ripple * waves) * (1 + speckleWeight * (Math.min(speckle[pixel], 2.5) - 1));
      greys[pixel] += amplitude * taper * modulation * Math.exp(-0.5 * normal ** 2);
    }
  }
}

/** `scale` is the factor by which the square will be reduced. Echoes are widened to match. */
export function addBrightEchoes(random: Random, greys: Float32Array, sidePx: number, scale: number): void {
  const meanGrey = greys.reduce((sum, grey) => sum + grey, 0) / greys.length;
  const speckle = greys.map((grey) => (grey + 0.02) / (meanGrey + 0.02));
  const hasWalls = random.bernoulli(scale < 1 ? 0.6 : 0.15);
  const meanRadians = random.bernoulli(0.75) ? random.normal(0, 0.25) : random.uniform(0, Math.PI);
  const spreadRadians = hasWalls ? 1.5 : random.logUniform(0.03, 0.5);
  const [sigmaPx, halfLengthPx] = hasWalls
    ? [random.uniform(1.3, 4), random.uniform(15, 40)]
    : [random.logUniform(0.7, 2.2), random.logUniform(8, 70)];
  const speckleWeight = hasWalls ? random.uniform(0.4, 1) : random.uniform(0.05, 0.6);
  const count = Math.ceil((random.logUniform(200, 2500) * scale ** 2) / (halfLengthPx * sigmaPx ** 0.5));
  if (hasWalls || meanGrey > 0.5 || random.bernoulli(0.3)) {
    const gain = random.uniform(0.15, 0.7);
    for (let pixel = 0; pixel < greys.length; pixel++) greys[pixel] *= gain;
  }
  for (let index = 0; index < count; index++) {
    addEcho(random, greys, speckle, sidePx, {
      radians: random.bernoulli(0.1) ? 0 : random.normal(meanRadians, spreadRadians),
      halfLengthPx: (halfLengthPx * random.logUniform(0.4, 2.5)) / scale,
      sigmaPx: (sigmaPx * random.uniform(0.85, 1.4)) / scale,
      amplitude: random.logUniform(0.2, 1.1),
      speckleWeight,
    });
  }
}
