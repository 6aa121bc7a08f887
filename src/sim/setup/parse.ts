import { looksLikeMetres, validateSchema } from '../../data/schema.ts';
import { checkArgument, OBJECT } from '../../runtime/arguments.ts';
import { releasePresetExtents } from './preset-view.ts';
import { PRESET_NAMES, PRESETS, type PresetName } from './presets.ts';
import { type Setup, type SetupInput, setupSchema } from './schema.ts';

type Changes<Value> = Value extends readonly unknown[]
  ? Value
  : Value extends object
    ? { [Key in keyof Value]?: Changes<Value[Key]> | null }
    : Value;

/** A preset's name, a complete setup, or a preset with changes. */
export type SetupSource = PresetName | SetupInput | ({ preset: PresetName } & Changes<SetupInput>);

type Json = Record<string, unknown>;

const isObject = (value: unknown): value is Json =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Null removes a key. A pulse or sequence of another `kind` replaces the preset's, whose keys would not apply. */
function mergeChanges(base: Json, changes: Json): Json {
  const entries = Object.entries(changes).map(([key, change]) => {
    const baseValue = base[key];
    if (!isObject(baseValue) || !isObject(change)) return [key, change];
    return [
      key,
      key !== 'probe' && (change.kind ?? baseValue.kind) !== baseValue.kind ? change : mergeChanges(baseValue, change),
    ];
  });
  return Object.fromEntries(
    Object.entries({ ...base, ...Object.fromEntries(entries) }).filter(([, value]) => value !== null),
  );
}

function expandSetup(source: unknown): Setup {
  const input = typeof source === 'string' ? { preset: source } : source;
  checkArgument('setup', input, { ...OBJECT, expected: "a preset's name or an object" });
  const { preset, $schema: _, ...changes } = input as Json;
  if (preset === undefined) return validateSchema(setupSchema, changes);
  const name = PRESET_NAMES.find((presetName) => presetName === preset);
  if (!name) throw new Error(`preset: must be one of ${PRESET_NAMES.join(', ')}`);
  const setup = validateSchema(setupSchema, mergeChanges(PRESETS[name], changes));
  releasePresetExtents(setup, PRESETS[name], changes);
  return setup;
}

function checkConsistency({ probe, sequence, receive, phantom }: Setup): void {
  const throwFieldError = (field: string, problem: string) => {
    throw new Error(`${field}: ${problem}`);
  };
  if (probe.widthMm > probe.pitchMm)
    throwFieldError('probe.widthMm', `must not exceed the pitch of ${probe.pitchMm} mm`);
  if ((probe.kind === 'convex') !== (probe.radiusMm !== undefined))
    throwFieldError('probe.radiusMm', 'is needed for a convex probe, and for no other');
  if (probe.elements * probe.pitchMm > Math.PI * (probe.radiusMm ?? 1e9))
    throwFieldError('probe.radiusMm', 'bends the array through more than half a circle');
  const depthsMm = {
    'phantom.zMm': phantom.zMm ?? [],
    'phantom.points': phantom.points.map(({ zMm }) => zMm),
    'phantom.cysts': phantom.cysts.map(({ zMm }) => zMm),
  };
  for (const [field, depths] of Object.entries(depthsMm)) {
    const maxDepthMm = depths.reduce((maxDepth, depth) => Math.max(maxDepth, depth), 0);
    if (looksLikeMetres(maxDepthMm))
      throwFieldError(field, `the greatest depth is only ${maxDepthMm} mm; are these metres?`);
  }
  const [leftMm = 0, rightMm = 0] = phantom.xMm ?? [];
  if (looksLikeMetres(Math.max(-leftMm, rightMm)))
    throwFieldError('phantom.xMm', `the extent is only ${leftMm} to ${rightMm} mm; are these metres?`);
  const elementLimitMessage = `must not exceed the probe's ${probe.elements}`;
  if ((receive.elements ?? 0) > probe.elements) throwFieldError('receive.elements', elementLimitMessage);
  if (sequence.kind === 'focused' && (sequence.transmitElements ?? 0) > probe.elements)
    throwFieldError('sequence.transmitElements', elementLimitMessage);
  if (sequence.kind !== 'custom') return;
  for (const [index, { delaysUs, weights = delaysUs.map(() => 1) }] of sequence.transmits.entries()) {
    const field = `sequence.transmits.${index}`;
    if (delaysUs.length !== probe.elements || weights.length !== probe.elements)
      throwFieldError(field, `needs ${probe.elements} delays and weights, one per element`);
    if (delaysUs.every((delay, element) => delay === null || weights[element] === 0))
      throwFieldError(field, 'has no active element');
  }
}

/** Validates a setup, and fills in its preset and defaults. Errors name the field. */
export function parseSetup(source: SetupSource | unknown): Setup {
  const setup = expandSetup(source);
  checkConsistency(setup);
  return setup;
}
