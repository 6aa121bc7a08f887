import type { Range } from '../data/frame.ts';
import {
  type FrameLevels,
  type Intensity,
  LEVEL_RULES,
  type LevelOptions,
  RANGE_RULE,
  resolveLevels,
} from '../data/levels.ts';
import { encodeLevels } from '../kernels/despeckle/levels.ts';
import { Levels } from '../kernels/shaders.generated.ts';
import {
  bindRows,
  checkSurface,
  getSurfaceRange,
  getSurfaceResource,
  getValueFormat,
  type Surface,
} from '../kernels/surface.ts';
import { checkOptions, NOT_NULL, type OptionRules } from '../runtime/arguments.ts';
import { type Buffers, writeRegion } from '../runtime/buffers.ts';
import type { Destroyable } from '../runtime/lifetime.ts';
import type { AdjustablePass } from '../runtime/passes.ts';
import type { Plan } from '../runtime/plan.ts';
import { bindEnvelopeBands } from './envelope-plan.ts';
import { type Band, bindBands, type FramePlan } from './frame-plan.ts';

export interface PassOptions extends LevelOptions {
  input: Surface;
  output: Surface;
  /** Pixels where this is 0 pass through. A `uint8` buffer, or a normalised or float texture's red channel. */
  mask?: Surface;
  /** The output's black and white. By default the input's if their formats match, or else the format's full range. */
  outputRange?: Range;
}

/** A pass that despeckles one GPU buffer or texture into another. */
export type DespecklePass = AdjustablePass<LevelOptions>;

const PASS_RULES: OptionRules<PassOptions> = {
  input: NOT_NULL,
  output: NOT_NULL,
  mask: NOT_NULL,
  outputRange: RANGE_RULE,
  ...LEVEL_RULES,
};

function checkSurfaces({ size }: FramePlan, { input, output, mask }: PassOptions): void {
  checkSurface('input', input, size, 'read');
  checkSurface('output', output, size, 'write');
  if (mask) {
    checkSurface('mask', mask, size, 'read');
    if (getValueFormat(mask) !== ('texture' in mask ? 'float32' : 'uint8')) {
      throw new TypeError('mask must be a uint8 buffer, or a normalised or float texture');
    }
  }
  // WebGPU forbids a dispatch to bind one resource as both read-only and writable, even at disjoint offsets.
  if (
    [input, mask].some(
      (inputSurface) => inputSurface && getSurfaceResource(inputSurface) === getSurfaceResource(output),
    )
  ) {
    throw new TypeError('output must not share a buffer or texture with input or mask');
  }
}

const getSurfaceFormat = (surface: Surface) => ('texture' in surface ? surface.texture.format : surface.format);

/**
 * Binds `frame` to the caller's surfaces. `getDefaultLevels` supplies the settings that `options` omit. The pass owns
 * `buffers`.
 */
export function bindPass(
  buffers: Buffers,
  frame: FramePlan,
  options: PassOptions,
  getDefaultLevels: (input: Surface) => FrameLevels,
): Omit<DespecklePass, keyof Destroyable> {
  checkOptions(options, PASS_RULES);
  checkSurfaces(frame, options);
  const { input, output, mask } = options;
  const outputRange =
    structuredClone(options.outputRange) ??
    (getSurfaceFormat(input) === getSurfaceFormat(output) ? undefined : getSurfaceRange(output));
  let levels = resolveLevels(getDefaultLevels(input), options);
  const levelsRegion = buffers.allocate(Levels.sizeBytes);
  const { width } = frame.size;
  const bindBandRows = ({ top, bottom, span }: Band) => ({
    source: bindRows(input, width, top, bottom),
    mask: mask && bindRows(mask, width, top, bottom),
    destination: bindRows(output, width, span.coreStart, span.coreEnd),
    levels: levelsRegion,
  });
  const plans: Partial<Record<Intensity, Plan[]>> = {};
  function update(changes: LevelOptions): void {
    checkOptions(changes, LEVEL_RULES);
    levels = resolveLevels(levels, changes);
    writeRegion(buffers.device, levelsRegion, encodeLevels(levels, outputRange));
    plans[levels.intensity] ??= (levels.intensity === 'linear' ? bindEnvelopeBands : bindBands)(
      buffers,
      frame,
      bindBandRows,
    );
  }
  update({});

  return {
    update,
    encode(encoder) {
      for (const plan of plans[levels.intensity] as Plan[]) plan.encode(encoder);
    },
  };
}
