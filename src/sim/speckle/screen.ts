import type { Motion, Patch, SpeckleScreen } from '../../kernels/shaders.generated.ts';
import { MAX_EXTENT_RATIO } from '../../kernels/sim/speckle.ts';
import type { Random } from '../../util/random.ts';
import { createUnitVector, DEFAULT_PATCH, drawUnitVector, type Pair } from './components.ts';

/** Displays each pixel of the beam grid unchanged. shaders/sim/speckle/include/scene.wgsl explains the fields. */
export const IDENTITY_SCREEN: SpeckleScreen = {
  scannerFilter: {
    isEnabled: 0,
    fineSigma: [0, 0],
    coarseSigma: [0, 0],
    enhancement: 0,
    streakWeight: 0,
    streakStep: [0, 0],
  },
  axis: [1, 0],
  zoom: [1, 1],
  apexPx: 0,
  beamSharpness: 1,
  smoothing: [0, 0],
  motion: { velocity: [0, 0], acceleration: [0, 0], waveAmplitude: [0, 0], waveNumber: [0, 0], wavePhase: 0 },
  gamma: 1,
  speckleDeviation: 0,
  grabberNoise: 0,
  levelStep: 1,
  jpegStep: 0,
  jpegSlope: 0.7,
  jpegShift: [0, 0],
  view: DEFAULT_PATCH,
  isViewMirrored: 0,
  graphicCount: 0,
  graphics: [],
};

/** The edge of a sector or of a linear scan, with flat grey beyond it. */
export function drawView(random: Random, size: Pair, grey: number): Patch {
  const [x, y] = random.bernoulli(0.3)
    ? createUnitVector((random.integer(0, 3) * Math.PI) / 2)
    : drawUnitVector(random);
  const radius = random.logUniform(80, 600);
  const offset = random.uniform(-0.1, 0.5);
  const centre = [size[0] * (0.5 + x * offset) - x * radius, size[1] * (0.5 + y * offset) - y * radius] as const;
  return {
    ...DEFAULT_PATCH,
    centre,
    axis: [x, y],
    radii: [radius, radius],
    isRectangle: Number(random.bernoulli(0.6)),
    addedAmplitude: grey,
  };
}

/** Draws motion from that of a stationary probe to that of a valve leaflet, which can exceed 10 pixels per frame. */
export function drawMotion(random: Random): Motion {
  const speedPx = random.bernoulli(0.15) ? 0 : random.logUniform(0.2, random.bernoulli(0.5) ? 10 : 2);
  const drawVector = (deviation: number): Pair => [random.normal(0, deviation), random.normal(0, deviation)];
  return {
    velocity: drawVector(speedPx),
    acceleration: drawVector(speedPx / 5),
    waveAmplitude: drawVector(speedPx / 2),
    waveNumber: drawVector(0.025),
    wavePhase: random.uniform(-Math.PI, Math.PI),
  };
}

/** Like JPEG at a quality of about 60 to 95, or a video codec, whose steps are about equal at all frequencies. */
export const drawCompression = (random: Random): Partial<SpeckleScreen> => ({
  ...(random.bernoulli(0.65)
    ? { jpegStep: random.logUniform(1, 10), jpegSlope: 0.7 }
    : { jpegStep: random.logUniform(4, 24), jpegSlope: 0.1 }),
  jpegShift: [random.integer(0, 7), random.integer(0, 7)],
});

/** Returns the size of the beam grid that covers all `frameCount` frames of a screen of `size`. */
export function computeExtent(
  { axis: [cos, sin], zoom, apexPx, motion }: SpeckleScreen,
  size: Pair,
  frameCount: number,
): Pair {
  const time = frameCount >> 1;
  const [halfWidth, halfHeight] = ([0, 1] as const).map((side) => {
    const [velocity, wave, acceleration] = [
      motion.velocity[side],
      motion.waveAmplitude[side],
      motion.acceleration[side],
    ];
    return (size[side] - 1) / 2 + time * (Math.abs(velocity) + Math.abs(wave) + time * Math.abs(acceleration));
  }) as [number, number];
  const boundaryPoints = [-1, 0, 1].flatMap((column) => [-1, 0, 1].map((row) => [column, row] as const));
  const beamPositions = boundaryPoints.map(([column, row]): Pair => {
    const [x, y] = [column * halfWidth, row * halfHeight];
    const [lateral, axial] = [x * cos + y * sin, y * cos - x * sin];
    if (apexPx === 0) return [lateral, axial];
    return [apexPx * Math.atan2(lateral, axial + apexPx), Math.hypot(lateral, axial + apexPx) - apexPx];
  });
  const computeSideLength = (side: 0 | 1) => {
    const span = (2 * Math.max(...beamPositions.map((point) => Math.abs(point[side])))) / zoom[side];
    return Math.min(Math.ceil(span - 1e-6) + 1, MAX_EXTENT_RATIO * size[side]);
  };
  return [computeSideLength(0), computeSideLength(1)];
}
