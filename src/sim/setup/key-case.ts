import * as z from 'zod/mini';
import { PRESET_NAMES } from './presets.ts';
import { setupSchema } from './schema.ts';

/** Maps the lower-case form of every setup key and enum value to its canonical form. */
function collectCanonicalNames(): Map<string, string> {
  const names: unknown[] = ['preset', ...PRESET_NAMES];
  z.toJSONSchema(setupSchema, {
    io: 'input',
    override: ({ jsonSchema }) =>
      names.push(...Object.keys(jsonSchema.properties ?? {}), ...(jsonSchema.enum ?? []), jsonSchema.const),
  });
  return new Map(names.filter((name) => typeof name === 'string').map((name) => [name.toLowerCase(), name]));
}

/** The maximum nesting depth of a valid setup. Deeper values are left for the schema to reject. */
const MAX_DEPTH = 6;

/** Converts the keys and enum values of a setup's JSON to their canonical case, such as `pitchmm` to `pitchMm`. */
export function normalizeKeyCase(json: unknown): unknown {
  const names = collectCanonicalNames();
  const normalizeName = (name: string) => names.get(name.toLowerCase()) ?? name;
  function normalizeValue(value: unknown, depth: number): unknown {
    if (typeof value === 'string') return normalizeName(value);
    if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return value;
    if (Array.isArray(value)) return value.map((item) => normalizeValue(item, depth + 1));
    const entries = new Map<string, unknown>();
    for (const [key, item] of Object.entries(value)) {
      if (entries.has(normalizeName(key))) throw new Error(`${normalizeName(key)}: is given twice`);
      entries.set(normalizeName(key), normalizeValue(item, depth + 1));
    }
    return Object.fromEntries(entries);
  }
  return normalizeValue(json, 0);
}
