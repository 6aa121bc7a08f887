import * as z from 'zod/mini';
import { createIntegerSchema, runWithErrorContext, validateSchema } from '../data/schema.ts';
import { readTable } from './table.ts';
import { decodeStrictJson, decodeText } from './text.ts';

const regionSchema = z.object({
  file: z.string().check(z.minLength(1)),
  name: z.optional(z.string()),
  role: z._default(z.enum(['background', 'target', 'point']), 'background'),
  /** The zero-based frame index. Required for a multi-frame file. */
  frame: z.optional(createIntegerSchema(0, 2 ** 31)),
  x: createIntegerSchema(0, 65_535),
  y: createIntegerSchema(0, 65_535),
  width: createIntegerSchema(2, 65_535),
  height: createIntegerSchema(2, 65_535),
});

/** A rectangle in one image, in pixels from the image's top left corner. */
export type MarkedRegion = z.output<typeof regionSchema> & { name: string };

function parseRegion(row: unknown): MarkedRegion {
  const { role, frame, ...rest } = validateSchema(z.record(z.string(), z.unknown()), row);
  const region = validateSchema(regionSchema, {
    ...rest,
    ...(frame !== '' && frame !== undefined && { frame: typeof frame === 'string' ? Number(frame) : frame }),
    role: typeof role === 'string' ? role.toLowerCase() || undefined : role,
  });
  return { ...region, name: region.name || region.role };
}

/** Decodes a JSON array of regions, or a table with one row per region. */
export function decodeRegions(file: Uint8Array): MarkedRegion[] {
  const text = decodeText(file);
  let rows: unknown[] = [];
  if (text.trimStart().startsWith('[')) rows = decodeStrictJson(file) as unknown[];
  else
    readTable(
      text,
      {
        required: ['file', 'x', 'y', 'width', 'height'],
        optional: ['name', 'role', 'frame'],
        // `frame` is read as text because it may be empty for a single image.
        textColumns: ['file', 'name', 'role', 'frame'],
        integersOnly: true,
      },
      (row) => rows.push(row),
    );
  if (rows.length === 0) throw new Error('the file lists no regions');
  return rows.map((row, index) => runWithErrorContext(`region ${index + 1}`, () => parseRegion(row)));
}
