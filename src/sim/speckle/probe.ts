import type { PsfAxis, SpeckleProbe } from '../../kernels/shaders.generated.ts';
import { MAX_RADIUS_PX } from '../../kernels/sim/speckle.ts';
import { computeSum, createArray, sinc } from '../../util/math.ts';
import type { Pair } from './components.ts';

/** The side lobes of a point spread function: sinc for a plane wave's echo, and sinc squared for a focused beam's. */
export interface SideLobes {
  sincs: 1 | 2;
  /** The standard deviation of the Gaussian envelope, in lobes. */
  count: number;
}

const sumTapPowers = ([peak = 0, ...others]: readonly number[], power: number) =>
  peak ** power + 2 * computeSum(others.map((tap) => tap ** power));

function createPsfAxis(sigmaPx: number, maxRadiusPx: number, lobes?: SideLobes): PsfAxis {
  // The main lobe stays about as wide as the Gaussian's.
  const firstZeroPx = sigmaPx * (lobes?.sincs === 1 ? 2.2 : 2.9);
  const fadePx = Math.min(lobes ? lobes.count * firstZeroPx : sigmaPx, maxRadiusPx / 3);
  const radius = Math.ceil(3 * fadePx);
  const taps = createArray(
    radius + 1,
    (offset) => Math.exp(-0.5 * (offset / fadePx) ** 2) * (lobes ? sinc(offset / firstZeroPx) ** lobes.sincs : 1),
  );
  const norm = Math.sqrt(sumTapPowers(taps, 2));
  return { radius, taps: taps.map((tap) => tap / norm) };
}

interface ProbeSettings extends Partial<SpeckleProbe> {
  sigmaPx: Pair;
  lobes?: SideLobes;
  /** The number of scatterers per resolution cell, whose area is 2 pi x `sigmaPx[0]` x `sigmaPx[1]`. */
  scatterers?: number;
}

/** By default, one noiseless look at dense scatterers. The fields are explained in shaders/sim/speckle/include/scene.wgsl. */
export function createProbe({ sigmaPx, lobes, scatterers = Infinity, ...display }: ProbeSettings): SpeckleProbe {
  const lateral = createPsfAxis(sigmaPx[0], MAX_RADIUS_PX[0], lobes);
  const axial = createPsfAxis(sigmaPx[1], MAX_RADIUS_PX[1]);
  const occupancy = Math.min(1, scatterers / (2 * Math.PI * sigmaPx[0] * sigmaPx[1]));
  const powerVariance = (1 / occupancy - 1) * sumTapPowers(lateral.taps, 4) * sumTapPowers(axial.taps, 4);
  return {
    lateral,
    axial,
    rowCorrelation: 2 * computeSum(axial.taps.slice(1).map((tap, index) => tap * (axial.taps[index] as number))),
    occupancy,
    // A log-normal with the mean logarithm of shot noise. The second term is fitted to Gaussian spreads.
    clumping: Math.sqrt(powerVariance * (1 + 0.6 * powerVariance)),
    noiseFloor: 0,
    whiteNoise: 0,
    carrier: 0,
    lookCount: 1,
    hasPersistence: 0,
    steering: 0,
    frameCorrelation: 0,
    speckle: 1,
    coarseSpeckle: [],
    tissueGrey: 0.6,
    rangeDb: 60,
    gamma: 1,
    sCurve: 0,
    ...display,
  };
}
