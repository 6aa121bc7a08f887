import { InvalidArgumentError } from 'commander';
import { MAX_TRANSMITS } from '../../data/acquisition.ts';
import { createArray } from '../../util/math.ts';

/** Parses indices and inclusive ranges, such as `0,2,10-20`. */
export function parseTransmitList(text: string): number[] {
  const indices = text.split(',').flatMap((part) => {
    const [, first = 'NaN', last = first] = /^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$/.exec(part) ?? [];
    if (Number(first) <= Number(last) && Number(last) < MAX_TRANSMITS)
      return createArray(Number(last) - Number(first) + 1, (offset) => Number(first) + offset);
    throw new InvalidArgumentError(`The value must be indices or ranges below ${MAX_TRANSMITS}, such as 0,2,10-20.`);
  });
  return [...new Set(indices)];
}
