import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodePng, encodePng } from '../../src/formats/images/png-codec.ts';
import { DATA_DIRECTORY, requireData } from '../support/required.js';

import { expectNoSilentDamage } from '../support/stacks.js';

describe('PNG', () => {
  const createImage = (width, height, channels, Samples) => ({
    width,
    height,
    channels,
    data: Samples.from({ length: width * height * channels }, (_, index) => index * 7919),
  });

  test('round-trips every size, channel count and depth', () => {
    const side = fc.integer({ min: 1, max: 40 });
    const property = fc.property(
      side,
      side,
      fc.integer({ min: 1, max: 4 }),
      fc.constantFrom(Uint8Array, Uint16Array),
      (...format) => {
        expect(decodePng(encodePng(createImage(...format)))).toEqual(createImage(...format));
      },
    );
    return fc.assert(property, { seed: 1 });
  });

  test('is never misread when damaged', () =>
    expectNoSilentDamage(encodePng(createImage(19, 11, 1, Uint8Array)), decodePng));

  test('is rejected if the header exceeds the size limit', () => {
    const file = Buffer.from(encodePng(createImage(2, 2, 1, Uint8Array)));
    file.writeUInt32BE(2 ** 30, 16);
    expect(() => decodePng(file)).toThrow(/1073741824 x 2 is past the limit/);
  });

  test('agrees with an independent reader on the PngSuite files', (context) => {
    requireData(context);
    const listing = JSON.parse(readFileSync(join(DATA_DIRECTORY, 'formats/expected.json'), 'utf8'));
    const entries = Object.entries(listing.files).filter(([name]) => name.startsWith('png/'));
    expect(entries.length).toBeGreaterThan(5);
    for (const [name, expected] of entries) {
      const { width, height, channels, data } = decodePng(readFileSync(join(DATA_DIRECTORY, 'formats', name)));
      expect({ width, height, channels }, name).toEqual({
        width: expected.width,
        height: expected.height,
        channels: expected.channels,
      });
      const colours = data.filter((_, index) => channels % 2 === 1 || index % channels < channels - 1);
      const scale = channels === 1 && expected.bitDepth === 1 ? 255 : 1;
      expect(colours.reduce((a, b) => a + b) / colours.length / scale, name).toBeCloseTo(expected.mean, 4);
    }
  });
});
