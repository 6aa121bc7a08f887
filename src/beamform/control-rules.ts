import { ABORT_SIGNAL, createTypeRule, type OptionRules } from '../runtime/arguments.ts';
import type { RunControl } from '../runtime/control.ts';

export const RUN_CONTROL_RULES: OptionRules<RunControl> = {
  signal: ABORT_SIGNAL,
  onProgress: createTypeRule('function'),
};
