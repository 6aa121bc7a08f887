import type { Acquisition } from '../../data/acquisition.ts';
import { checkOptions, OBJECT, type OptionRules } from '../../runtime/arguments.ts';
import type { Buffers } from '../../runtime/buffers.ts';
import type { Pass } from '../../runtime/passes.ts';
import { createPlansSync } from '../../runtime/plan.ts';
import { createCopyEncoder } from '../../runtime/spans.ts';
import { type BoundChunk, countTransmitsPerChunk } from '../channel-buffer.ts';
import { bindChannelFrames, type ChannelSpan } from '../channel-span.ts';
import { describeSummation } from '../summation.ts';
import { describeFlowEstimator, FLOW_MAP_NAMES } from './estimator.ts';
import type { DopplerSettings } from './settings.ts';

/** Each output receives its map of a `Flow`, as `[row][column]` of f32. Its buffer needs the usage COPY_DST. */
export interface DopplerPassOptions {
  /** The ensemble's first frame. The others follow it without gaps. */
  input: ChannelSpan;
  velocity?: { buffer: GPUBuffer; offset?: number };
  powerDb?: { buffer: GPUBuffer; offset?: number };
  coherence?: { buffer: GPUBuffer; offset?: number };
}

const PASS_RULES: OptionRules<DopplerPassOptions> = {
  input: OBJECT,
  velocity: OBJECT,
  powerDb: OBJECT,
  coherence: OBJECT,
};

/** Plans a pass, and allocates its ensemble from `buffers`. */
export function bindDopplerPass(
  buffers: Buffers,
  acquisition: Acquisition,
  settings: DopplerSettings,
  options: DopplerPassOptions,
): Pick<Pass, 'encode'> {
  checkOptions(options, PASS_RULES, ['input']);
  if (!FLOW_MAP_NAMES.some((name) => options[name]))
    throw new TypeError('velocity, powerDb or coherence must be given');
  const frames = bindChannelFrames(buffers, acquisition, 'input', options.input, settings.frames);
  const transmits = countTransmitsPerChunk(buffers.device.limits, acquisition, 1);
  const chunking = { buffers, acquisition, frames: 1, transmits };
  const summation = describeSummation(chunking, settings.imaging);
  const advanced = settings.advancedImaging && describeSummation(chunking, settings.advancedImaging);
  const estimator = describeFlowEstimator(buffers, settings, advanced?.iq);
  const copyEncoders = FLOW_MAP_NAMES.flatMap((name) =>
    options[name] ? [createCopyEncoder(`${name}.`, options[name], estimator.maps[name])] : [],
  );
  const [flowPlan, ...framePlans] = createPlansSync(buffers, [
    [...(advanced?.describeBoundFrame(frames[0] as BoundChunk[]) ?? []), ...estimator.dispatches],
    ...frames.map(summation.describeBoundFrame),
  ]);
  return {
    encode(encoder) {
      for (const [first, plan] of framePlans.entries()) {
        plan.encode(encoder);
        estimator.encodeFrames(encoder, summation.iq, { first, count: 1 });
      }
      flowPlan.encode(encoder);
      for (const encodeCopy of copyEncoders) encodeCopy(encoder);
    },
  };
}
