// Decides which of a volume's axes is depth, and whether it has empty voxels.
import { computeBrightness } from '../data/image.ts';
import type { Modality } from '../data/modality.ts';
import type { AxisOrder, StackInfo, StackReader } from '../data/stack.ts';
import { getExtraAxes } from '../formats/images/axes.ts';
import { getFrameBytes } from '../formats/images/samples.ts';
import { computeSum } from '../util/math.ts';
import type { FrameSettings } from './stack-types.ts';

export const MAX_RESLICE_BYTES = 2 ** 30;
/** The sides of a cubic voxel differ by at most this factor. */
const MAX_ANISOTROPY = 1.1;
/** An axis replaces y as depth only if it explains this many times as much variance as each other axis. */
const MIN_VARIANCE_RATIO = 4;

/** The number of frames in one volume. */
export const countSlices = (info: StackInfo) => getExtraAxes(info)[0]?.size ?? 1;

function getSliceStep(info: StackInfo): number | undefined {
  const [axis] = getExtraAxes(info);
  return axis?.kind === 'space' && axis.size > 1 ? (axis.step ?? undefined) : undefined;
}

/** A volume with cubic voxels has been resampled, so its frames need not be scan planes. A step of 1 is a default. */
export function isResampled(info: StackInfo): boolean {
  const sliceStep = getSliceStep(info);
  if (!sliceStep || sliceStep === 1 || !info.spacingMm) return false;
  const steps = [info.spacingMm.x, info.spacingMm.y, sliceStep];
  return Math.max(...steps) <= MAX_ANISOTROPY * Math.min(...steps);
}

/** In an ultrasound volume, 0 marks a voxel that no beam reached. In OCT it is clipped noise. */
export function hasEmptyVoxels(info: StackInfo, modality: Modality, { mask, axes }: FrameSettings): boolean {
  const isDeclaredVolume = axes !== undefined && countSlices(info) > 1 && getExtraAxes(info)[0]?.kind !== 'time';
  return modality === 'ultrasound' && mask !== 'none' && (isDeclaredVolume || getSliceStep(info) !== undefined);
}

/** Returns, for x, y and z, the variance between the means of the non-empty voxels in the planes across that axis. */
async function measureAxisVariances(reader: StackReader, signal?: AbortSignal): Promise<number[]> {
  const { width, height, channels } = reader.info;
  const sliceCount = countSlices(reader.info);
  const createProfile = (length: number) => ({ sums: new Float64Array(length), counts: new Float64Array(length) });
  const profiles = [createProfile(width), createProfile(height), createProfile(sliceCount)] as const;
  function addSample({ sums, counts }: (typeof profiles)[number], position: number, sample: number): void {
    sums[position] = (sums[position] as number) + sample;
    counts[position] = (counts[position] as number) + 1;
  }
  let z = 0;
  for await (const data of reader.frames()) {
    signal?.throwIfAborted();
    const samples = computeBrightness({ channels, data });
    for (let pixel = 0; pixel < samples.length; pixel++) {
      const sample = samples[pixel] as number;
      if (sample === 0 || !Number.isFinite(sample)) continue;
      addSample(profiles[0], pixel % width, sample);
      addSample(profiles[1], Math.floor(pixel / width), sample);
      addSample(profiles[2], z, sample);
    }
    if (++z === sliceCount) break;
  }
  return profiles.map(({ sums, counts }) => {
    const mean = computeSum([...sums]) / computeSum([...counts]);
    return computeSum(
      Array.from(counts, (count, index) => count && count * ((sums[index] as number) / count - mean) ** 2),
    );
  });
}

/**
 * Returns the option `axes`, or else the header's. Otherwise depth is y, unless the brightness of a resampled ultrasound
 * volume varies mainly along another axis, as attenuation and layers make it vary with depth.
 */
export async function resolveAxes(
  reader: StackReader,
  modality: Modality,
  { axes, signal }: FrameSettings,
): Promise<AxisOrder> {
  const { info } = reader;
  const statedAxes = axes ?? info.axes;
  if (statedAxes) return statedAxes;
  const fitsLimit = countSlices(info) * getFrameBytes(info) <= MAX_RESLICE_BYTES;
  // Only a file's frames can certainly be read a second time.
  if (modality !== 'ultrasound' || !('format' in reader) || !isResampled(info) || !fitsLimit) return 'xyz';
  const [x = 0, y = 0, z = 0] = await measureAxisVariances(reader, signal);
  if (z > MIN_VARIANCE_RATIO * Math.max(x, y)) return 'xzy';
  return x > MIN_VARIANCE_RATIO * Math.max(y, z) ? 'yxz' : 'xyz';
}
