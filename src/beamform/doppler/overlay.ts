import type { Image } from '../../data/image.ts';
import {
  checkArgument,
  checkOptions,
  createEnumRule,
  createNumberRule,
  createObjectRule,
  type OptionRules,
} from '../../runtime/arguments.ts';
import { clamp } from '../../util/math.ts';
import type { Flow } from './doppler.ts';

export interface FlowImageOptions {
  /** `colour`, the default, shows velocity. */
  mode?: 'colour' | 'power';
  /** Flow that is this much weaker than the strongest is hidden; 20 by default. */
  flowRangeDb?: number;
  /** The 8-bit grey image under the flow, such as a despeckled copy of the default, `flow.bmode`. */
  background?: Image;
}

const IMAGE_RULES: OptionRules<FlowImageOptions> = {
  mode: createEnumRule(['colour', 'power']),
  flowRangeDb: createNumberRule(1, 200),
  background: createObjectRule('an Image', 'width', 'height', 'data'),
};

/** Below this coherence, noise is about as strong as the flow signal, or stronger, so the velocity is hidden. */
const MIN_COHERENCE = 0.5;

/** Returns the RGB colour of a level from 0 to 1: dark red, through red, to yellow. */
const computeWarmColour = (level: number) => [96 + 159 * Math.min(2 * level, 1), 255 * Math.max(2 * level - 1, 0), 0];

/**
 * Returns an RGB image of `flow` over its B-mode image. Velocity towards the probe is red, and yellow at the Nyquist
 * velocity; away from it, blue and cyan. Power runs from dark red to yellow.
 */
export function renderFlow(flow: Flow, options: FlowImageOptions = {}): Image {
  checkArgument('flow', flow, createObjectRule('a Flow', 'velocity', 'powerDb', 'coherence', 'bmode'));
  checkOptions(options, IMAGE_RULES);
  const { velocity, powerDb, coherence, nyquistVelocityMS, bmode } = flow;
  const { width, height } = bmode;
  const { mode = 'colour', flowRangeDb = 20, background = bmode } = options;
  const grey = background.data;
  if (!(background.width === width && grey.length === width * height && grey.BYTES_PER_ELEMENT === 1))
    throw new TypeError(`background must be an 8-bit grey image of ${width} x ${height} pixels`);

  const minPowerDb = powerDb.reduce((peak, value) => Math.max(peak, value)) - flowRangeDb;
  const minCoherence = mode === 'colour' ? MIN_COHERENCE : 0;
  const data = new Uint8Array(3 * grey.length);
  for (let pixel = 0; pixel < grey.length; pixel++) {
    const power = ((powerDb[pixel] as number) - minPowerDb) / flowRangeDb;
    if (power < 0 || (coherence[pixel] as number) <= minCoherence) {
      data.fill(grey[pixel] as number, 3 * pixel, 3 * pixel + 3);
      continue;
    }
    const level = mode === 'colour' ? (velocity[pixel] as number) / nyquistVelocityMS : power;
    const colour = computeWarmColour(clamp(Math.abs(level), 0, 1));
    data.set(level < 0 ? colour.reverse() : colour, 3 * pixel);
  }
  return { width, height, channels: 3, data };
}
