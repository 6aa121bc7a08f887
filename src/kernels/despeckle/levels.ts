import { type FrameLevels, getEffectiveRange } from '../../data/levels.ts';
import { encodeStructs } from '../../runtime/struct.ts';
import { Levels } from '../shaders.generated.ts';

/** Encodes the shaders' `Levels` struct, for a destination whose black and white are `outputRange`. */
export function encodeLevels(levels: FrameLevels, outputRange = levels.range) {
  const [black, white] = getEffectiveRange(levels);
  const gain = (outputRange[1] - outputRange[0]) / (levels.range[1] - levels.range[0]);
  const offset = outputRange[0] - gain * levels.range[0];
  const linear = Number(levels.intensity === 'linear');
  return encodeStructs(Levels, [{ black, white, linear, blend: levels.blend, gain, offset, envelopeGain: 1 }]);
}
