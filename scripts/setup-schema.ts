import * as z from 'zod/mini';
import { PRESET_NAMES } from '../src/sim/setup/presets.ts';
import { setupSchema } from '../src/sim/setup/schema.ts';

/** The JSON Schema of a setup file, for editors and other programs. */
export function createSetupJsonSchema(): object {
  const { $schema, properties, required, ...rest } = z.toJSONSchema(setupSchema, { io: 'input' });
  const fullSchema = { ...rest, properties: { $schema: { type: 'string' }, ...properties }, required };
  // With `preset`, every key is optional, and a null value removes the preset's key.
  const overrideSchema = JSON.parse(JSON.stringify(fullSchema), (key, value) => {
    if (key === 'required') return undefined;
    if (key === 'properties') {
      return Object.fromEntries(
        Object.entries(value).map(([name, type]) => [name, { anyOf: [type, { type: 'null' }] }]),
      );
    }
    return value?.oneOf ? { anyOf: value.oneOf } : value;
  });
  overrideSchema.properties.preset = { enum: PRESET_NAMES };
  return { $schema, title: 'Speckless setup', anyOf: [fullSchema, { ...overrideSchema, required: ['preset'] }] };
}
