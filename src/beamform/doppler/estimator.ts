// From beamformed frames to flow maps.
import {
  autocorrelate,
  averageCorrelations,
  estimateFlow,
  findEnsemblePeak,
  findSingularVectors,
} from '../../kernels/beamform/doppler.ts';
import { type BufferRegion, type Buffers, getMaxBindingBytes, type Region, scratch } from '../../runtime/buffers.ts';
import { computeSum, createArray, splitIntoChunks } from '../../util/math.ts';
import type { DopplerSettings } from './settings.ts';

export const FLOW_MAP_NAMES = ['velocity', 'powerDb', 'coherence'] as const;

/** Returns the orthonormal polynomials of degree below `rank` on `frames` points, as `[degree][frame]` of (re, 0). */
function createPolynomialBasis(frames: number, rank: number): Float32Array<ArrayBuffer> {
  const computeDot = (a: number[], b: number[]) => computeSum(a.map((value, frame) => value * (b[frame] as number)));
  const basis: number[][] = [];
  for (let degree = 0; degree < rank; degree++) {
    let vector =
      basis.at(-1)?.map((value, frame) => value * (frame - (frames - 1) / 2)) ?? createArray(frames, () => 1);
    for (const earlier of basis) {
      const projection = computeDot(vector, earlier);
      vector = vector.map((value, frame) => value - projection * (earlier[frame] as number));
    }
    const norm = Math.sqrt(computeDot(vector, vector));
    basis.push(vector.map((value) => value / norm));
  }
  // A buffer cannot be empty, so rank 0 gets one zero.
  return Float32Array.from(rank === 0 ? [0, 0] : basis.flat().flatMap((value) => [value, 0]));
}

/**
 * Allocates an ensemble and the flow maps, and describes the dispatches between them. `advancedIq` is frame 0 with the
 * settings' `advancedImaging`. Without it, the carrier correlation is 0, which selects the centre frequency.
 */
export function describeFlowEstimator(buffers: Buffers, settings: DopplerSettings, advancedIq?: Region) {
  const { frames, clutterRank } = settings;
  const { rows, columns } = settings.imaging.scan;
  const points = rows * columns;
  const segmentPoints = Math.floor(getMaxBindingBytes(buffers.device.limits) / (8 * frames));
  const segments = splitIntoChunks(points, segmentPoints).map((segment) => ({
    ...segment,
    ensemble: buffers.allocate(8 * frames * segment.count),
  }));
  const peak = buffers.allocate(4);
  const ensemble = { frames, segments, peak };
  const isSvd = settings.wallFilter === 'svd' && clutterRank > 0;
  const basis = isSvd ? scratch(8 * clutterRank * frames) : buffers.upload(createPolynomialBasis(frames, clutterRank));
  const advancedFrame = advancedIq ?? buffers.allocate(8 * points);
  const [correlations, carrierCorrelations, transposed] = [
    scratch(16 * points),
    scratch(16 * points),
    scratch(16 * points),
  ];
  const describeAveraging = (values: Region, radius: number) => [
    averageCorrelations({ lines: columns, linePoints: rows, radius }, { source: values, result: transposed }),
    averageCorrelations({ lines: rows, linePoints: columns, radius }, { source: transposed, result: values }),
  ];
  const allocateMap = () => buffers.allocate(4 * points);
  const maps = { velocity: allocateMap(), powerDb: allocateMap(), coherence: allocateMap() };

  return {
    maps,
    /** Records the copy of `count` frames of `iq` to the ensemble, from its frame `first` on. Frame 0 resets `peak`. */
    encodeFrames(encoder: GPUCommandEncoder, iq: BufferRegion, { first, count }: { first: number; count: number }) {
      if (first === 0) encoder.clearBuffer(peak.memory);
      for (let frame = 0; frame < count; frame++) {
        for (const segment of segments) {
          const [sourceOffset, sizeBytes] = [8 * (frame * points + segment.first), 8 * segment.count];
          const { memory } = segment.ensemble;
          encoder.copyBufferToBuffer(iq.memory, sourceOffset, memory, (first + frame) * sizeBytes, sizeBytes);
        }
      }
    },
    dispatches: [
      ...findEnsemblePeak(ensemble),
      ...(isSvd ? findSingularVectors(ensemble, clutterRank, basis) : []),
      ...autocorrelate(ensemble, clutterRank, { basis, advancedFrame, correlations, carrierCorrelations }),
      ...describeAveraging(correlations, settings.averagingRadius),
      ...describeAveraging(carrierCorrelations, settings.frequencyRadius),
      estimateFlow(
        { rows, columns, nyquistVelocity: settings.nyquistVelocityMS },
        { ...maps, correlations, carrierCorrelations, peak },
      ),
    ],
  };
}
