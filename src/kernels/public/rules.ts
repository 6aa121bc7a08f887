// Argument checks that the public launchers share.
import {
  checkArgument,
  checkOptions,
  createIntegerRule,
  createObjectRule,
  createTypeRule,
  NOT_NULL,
  OBJECT,
  type Rule,
} from '../../runtime/arguments.ts';
import type { Region } from '../../runtime/buffers.ts';
import type { Layout } from '../../runtime/struct.ts';
import type { BatchSize, Images } from '../images.ts';
import type { Destination, Tensor } from '../nn/interfaces.ts';

export const BOOLEAN = createTypeRule('boolean');
export const COUNT = createIntegerRule(1, 2 ** 32 - 1);
export const FINITE: Rule = { expected: 'a finite number', accepts: Number.isFinite };
export const POSITIVE: Rule = {
  expected: 'a finite number above 0',
  accepts: (value) => Number.isFinite(value) && (value as number) > 0,
  errorType: RangeError,
};
export const KERNEL_PATH = createObjectRule('the result of choosePath', 'name', 'block');
export const BATCH_SIZE_RULES = { images: COUNT, width: COUNT, height: COUNT };

/** Applies each rule to its member. All are required, so a misspelt key is reported as a missing one. */
export function checkMembers(name: string, value: unknown, rules: Record<string, Rule>): void {
  checkArgument(name, value, OBJECT);
  for (const [key, rule] of Object.entries(rules)) {
    checkArgument(`${name}.${key}`, (value as Record<string, unknown>)[key], rule);
  }
}

export function checkRegion(name: string, region: Region, minBytes = 4): void {
  checkArgument(
    name,
    region,
    createObjectRule('a region, from regionOf or scratch', 'memory', 'offsetBytes', 'sizeBytes'),
  );
  if (region.sizeBytes < minBytes) throw new RangeError(`${name} must hold ${minBytes} bytes, not ${region.sizeBytes}`);
}

/** `minBytes` has a key for each required region. */
export function checkRegions<Key extends string>(
  name: string,
  regions: Record<NoInfer<Key>, Region>,
  minBytes: Record<Key, number>,
): void {
  checkArgument(name, regions, OBJECT);
  for (const key of Object.keys(minBytes) as Key[]) checkRegion(`${name}.${key}`, regions[key], minBytes[key]);
}

export function checkImages(name: string, images: Images): void {
  checkArgument(name, images, createObjectRule('f32 images, from imageIn or scratchImages', 'region'));
  checkMembers(name, images, BATCH_SIZE_RULES);
  checkArgument(`${name}.planeCount`, images.planeCount ?? 1, { expected: '1', accepts: (value) => value === 1 });
  checkRegion(`${name}.region`, images.region, 4 * images.images * images.width * images.height);
}

const formatSize = ({ images, width, height }: BatchSize) => `${images} of ${width} x ${height}`;

/** `size` must be `reference`, with its sides times one of `scales`. Returns that scale. */
export function checkScale(name: string, size: BatchSize, reference: BatchSize, scales: readonly number[] = [1]) {
  const expectedSizes = scales.map((scale) =>
    formatSize({ ...reference, width: scale * reference.width, height: scale * reference.height }),
  );
  const scale = scales[expectedSizes.indexOf(formatSize(size))];
  if (scale) return scale;
  throw new RangeError(`${name} must have the size ${expectedSizes.join(' or ')}, not ${formatSize(size)}`);
}

/** With a `reference`, the tensor must be on the same kernel path. */
export function checkTensor(name: string, tensor: Tensor, reference?: Tensor): void {
  checkArgument(name, tensor, createObjectRule('a tensor, from scratchTensor', 'path', 'region', 'channels'));
  const { path } = reference ?? tensor;
  if (tensor.path.name !== path.name || tensor.path.block !== path.block) {
    throw new TypeError(
      `${name} must have the same kernel path as the other tensors, ${path.name}, not ${tensor.path.name}`,
    );
  }
}

export function checkChannels(name: string, { channels }: Tensor, expected: number): void {
  if (channels !== expected) throw new RangeError(`${name} must have ${expected} channels, not ${channels}`);
}

/** Checks that `tensor` has the backend, size and channel count of `reference`. */
export function checkMatchingTensor(name: string, tensor: Tensor, reference: Tensor): void {
  checkTensor(name, tensor, reference);
  checkScale(name, tensor, reference);
  checkChannels(name, tensor, reference.channels);
}

export function checkDestination(destination: Destination, source?: Tensor): void {
  checkArgument('destination', destination, createObjectRule('{ tensor }', 'tensor'));
  checkOptions(destination, { tensor: NOT_NULL, gate: OBJECT, accumulate: BOOLEAN }, [], 'destination');
  const { tensor, gate } = destination;
  checkTensor('destination.tensor', tensor, source);
  if (!gate) return;
  checkMatchingTensor('destination.gate.activations', gate.activations, tensor);
  if (gate.slope !== 'tanh') checkArgument('destination.gate.slope', gate.slope, FINITE);
}

const SCALAR_RULES = {
  f32: FINITE,
  u32: createIntegerRule(0, 2 ** 32 - 1),
  i32: createIntegerRule(-(2 ** 31), 2 ** 31 - 1),
};

/** Checks a value against its WGSL type. The launcher itself supplies the members in `omittedKeys`. */
export function checkStruct(name: string, value: unknown, layout: Layout, omittedKeys: readonly string[] = []): void {
  if (typeof layout === 'string') {
    checkArgument(name, value, SCALAR_RULES[layout]);
  } else if ('members' in layout) {
    checkArgument(name, value, OBJECT);
    for (const member of layout.members.filter((member) => !omittedKeys.includes(member.name))) {
      checkStruct(`${name}.${member.name}`, (value as Record<string, unknown>)[member.name], member.layout);
    }
  } else {
    const accepts = (items: unknown) => (items as ArrayLike<unknown> | undefined)?.length === layout.count;
    checkArgument(name, value, { expected: `an array of ${layout.count} values`, accepts });
    for (const [index, item] of (value as unknown[]).entries()) checkStruct(`${name}[${index}]`, item, layout.element);
  }
}
