import type { Image } from '../data/image.ts';
import { detectEnvelope, scanConvert } from '../kernels/beamform/display.ts';
import type { Surface } from '../kernels/surface.ts';
import { type Buffers, type Region, readFloats, readRegion, scratch, writeRegion } from '../runtime/buffers.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { createPlans } from '../runtime/plan.ts';
import { convertDbToAmplitude, createArray } from '../util/math.ts';
import type { ImagingSettings } from './settings.ts';

type DisplaySettings = Pick<ImagingSettings, 'view' | 'scan' | 'gainDbPerCm' | 'dynamicRangeDb' | 'compression'> &
  Partial<Pick<ImagingSettings, 'method'>>;

/** Coherence is shown on a linear scale, without gain. log(1 + ratio * e) is within 0.1% of linear for this ratio. */
const COHERENCE_SCALE = { gainDbPerCm: 0, dynamicRangeDb: -42, compression: 'soft' };

export interface BMode {
  image: Image;
  /** The frame's largest envelope, after depth gain. */
  peak: number;
}

export function encodeWhiteEnvelope(whiteEnvelope: number): Float32Array<ArrayBuffer> {
  if (!(typeof whiteEnvelope === 'number' && whiteEnvelope >= 0 && whiteEnvelope < Infinity)) {
    throw new RangeError(`whiteEnvelope must be a positive number, or 0 for the frame's peak, not ${whiteEnvelope}`);
  }
  return Float32Array.of(whiteEnvelope);
}

/**
 * Envelope, depth gain, log compression and scan conversion of `iq`, which is `[frame][column][row]` on the scan.
 * `peaks` must be cleared before each run.
 */
export function describeDisplay(
  buffers: Buffers,
  settings: DisplaySettings,
  iq: Region,
  frames: number,
  output: Surface,
) {
  const { view, scan } = settings;
  const { gainDbPerCm, dynamicRangeDb, compression } = settings.method === 'slsc' ? COHERENCE_SCALE : settings;
  const [peaks, fixedWhite] = [buffers.allocate(4 * frames), buffers.allocate(4)];
  const envelope = scratch(4 * frames * scan.columns * scan.rows);
  const gainLog2PerMm = Math.log2(convertDbToAmplitude(gainDbPerCm / 10));
  const gainLog2 = [gainLog2PerMm * (scan.fan ? 0 : scan.start[1]), gainLog2PerMm * scan.step[1]] as const;
  const mapping = {
    ...scan,
    ...view,
    size: [view.width, view.height] as const,
    grid: [scan.columns, scan.rows] as const,
    ratio: convertDbToAmplitude(dynamicRangeDb),
    floor: Number(compression === 'soft'),
  };
  const dispatches = [
    detectEnvelope({ ...scan, gainLog2 }, frames, { iq, envelope, peakBits: peaks }),
    scanConvert(scan.fan, mapping, frames, { envelope, peaks, fixedWhite }, output),
  ];
  return { peaks, fixedWhite, dispatches };
}

/** Plans `describeDisplay` with 8-bit output, and returns a function that runs it and reads the images back. */
export async function createDisplay(buffers: Buffers, settings: DisplaySettings, iq: Region, frames: number) {
  const { device } = buffers;
  const { width, height } = settings.view;
  const pixels = width * height;
  const { grey, staging, peaks, fixedWhite, dispatches } = await runWithErrorScopes(device, () => {
    const grey = buffers.allocate(frames * pixels);
    const display = describeDisplay(buffers, settings, iq, frames, { buffer: grey.memory, format: 'uint8' });
    return { ...display, grey, staging: buffers.allocateStaging(Math.max(grey.sizeBytes, 4 * frames)) };
  });
  const [plan] = await createPlans(buffers, [dispatches]);

  /** `whiteEnvelope` is the envelope value that maps to white; 0 selects each frame's peak. */
  return async (whiteEnvelope = 0): Promise<BMode[]> => {
    await runWithErrorScopes(device, () => {
      writeRegion(device, peaks, new Float32Array(frames));
      writeRegion(device, fixedWhite, encodeWhiteEnvelope(whiteEnvelope));
      plan.submit();
    });
    const levels = new Uint8Array(await readRegion(device, grey, staging));
    const peakValues = await readFloats(device, peaks, staging);
    return createArray(frames, (frame) => ({
      image: { width, height, channels: 1, data: levels.slice(frame * pixels, (frame + 1) * pixels) },
      peak: peakValues[frame] as number,
    }));
  };
}
