import { completeImaging, resolveImaging } from '../../beamform/settings.ts';
import { runWithErrorContext } from '../../data/schema.ts';
import { parseSetup, type SetupSource } from './parse.ts';
import type { Setup } from './schema.ts';
import { planTransmits, type TransmitPlan } from './sequence.ts';

/**
 * The plans that `checkSetup` created, cached until their first use. `json` detects changes to the setup since then.
 */
const cachedPlans = new WeakMap<object, { plan: TransmitPlan; json: string }>();

type ImagingSource = Pick<TransmitPlan, 'setup' | 'acquisition'>;

/** Calls `completeImaging` with the setup's options and depth. */
export const completeSetupImaging = ({ setup, acquisition }: ImagingSource) =>
  completeImaging(acquisition, setup.imaging, setup.receive.depthMm);

/** Calls `resolveImaging` with the setup's options and depth. */
export const resolveSetupImaging = ({ setup, acquisition }: ImagingSource) =>
  resolveImaging(acquisition, setup.imaging, setup.receive.depthMm);

/** Parses a setup, and checks that its transmits can be planned and that its imaging options are valid for them. */
export function checkSetup(source: unknown): Setup {
  const plan = planTransmits(parseSetup(source));
  const setup = structuredClone(plan.setup);
  runWithErrorContext('imaging', () => completeSetupImaging(plan));
  cachedPlans.set(setup, { plan, json: JSON.stringify(setup) });
  return setup;
}

export function planSetup(source: SetupSource): TransmitPlan {
  const cached = cachedPlans.get(source as object);
  cachedPlans.delete(source as object);
  return cached && cached.json === JSON.stringify(source) ? cached.plan : planTransmits(parseSetup(source));
}
