import { type FrameRows, measureEnvelopeGain, sampleEnvelope, writeWindow } from '../kernels/despeckle/window.ts';
import type { Buffers } from '../runtime/buffers.ts';
import type { Plan } from '../runtime/plan.ts';
import { ceilDiv } from '../util/math.ts';
import { type Band, bindBands, type FramePlan } from './frame-plan.ts';

/** Larger frames are subsampled to about this many pixels, which estimate the mean of speckle to 0.1%. */
const MAX_SAMPLED_PIXELS = 2 ** 18;

/**
 * `bindBands` for a linear envelope, whose mean is restored without a readback (see src/data/envelope.ts). The gain
 * depends on every window, so a tiled frame is filtered twice: to measure the gain, and then to apply it.
 */
export function bindEnvelopeBands(buffers: Buffers, frame: FramePlan, bindBandRows: (band: Band) => FrameRows): Plan[] {
  const { width, height } = frame.size;
  const stride = Math.ceil(Math.sqrt((width * height) / MAX_SAMPLED_PIXELS));
  const pairCount = ceilDiv(width, stride) * ceilDiv(height, stride);
  const pairs = buffers.allocate(8 * pairCount);
  const isTiled = frame.bands.length * frame.tiling.columns.spans.length > 1;
  const plans = bindBands(buffers, frame, bindBandRows, (placement, rows, window) => {
    const dispatches = [sampleEnvelope(placement, rows, window, pairs, stride)];
    const isLastWindow = placement.coreEnd[0] === width && placement.coreEnd[1] === height;
    if (isLastWindow) dispatches.push(measureEnvelopeGain(pairs, pairCount, rows.levels));
    return isTiled ? dispatches : [...dispatches, writeWindow(placement, rows, window)];
  });
  return isTiled ? [...plans, ...bindBands(buffers, frame, bindBandRows)] : plans;
}
