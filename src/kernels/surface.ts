import type { FrameSize, Range } from '../data/frame.ts';
import { getSampleRange } from '../data/levels.ts';
import type { SampleType } from '../data/stack.ts';
import type { Region } from '../runtime/buffers.ts';
import { getTexelType } from '../runtime/pipelines.ts';
import { checkSpan, createAlignedBinding } from '../runtime/spans.ts';
import { ceilDiv } from '../util/math.ts';

const BUFFER_FORMATS = {
  uint8: { bits: 8, type: 'u32' },
  int8: { bits: 8, type: 'i32' },
  uint16: { bits: 16, type: 'u32' },
  int16: { bits: 16, type: 'i32' },
  float32: { bits: 32, type: 'f32' },
} as const;

export type BufferFormat = keyof typeof BUFFER_FORMATS;

export const isBufferFormat = (format: string): format is BufferFormat => Object.hasOwn(BUFFER_FORMATS, format);

/** Maps each supported texture format to the buffer format with the same values. */
const TEXTURE_FORMATS: Partial<Record<GPUTextureFormat, BufferFormat>> = {
  r8unorm: 'float32',
  r16float: 'float32',
  r32float: 'float32',
  rgba8unorm: 'float32',
  bgra8unorm: 'float32',
  rgba16float: 'float32',
  rgba32float: 'float32',
  r8uint: 'uint8',
  r16uint: 'uint16',
  r16sint: 'int16',
};

export interface BufferSurface {
  buffer: GPUBuffer;
  format: BufferFormat;
  /** In bytes; 0 by default. */
  offset?: number;
  /** By default, rows are tightly packed. */
  bytesPerRow?: number;
}

/** A frame on the GPU in the caller's layout: grey samples in a buffer, or a grey or colour texture. */
export type Surface = BufferSurface | { texture: GPUTexture };

export const getBytesPerSample = (format: BufferFormat) => BUFFER_FORMATS[format].bits / 8;

export const getSurfaceResource = (surface: Surface) => ('texture' in surface ? surface.texture : surface.buffer);

/** Returns the buffer format of the values that a shader reads from `surface`. */
export const getValueFormat = (surface: Surface) =>
  'texture' in surface ? (TEXTURE_FORMATS[surface.texture.format] as BufferFormat) : surface.format;

/** Returns the full range of an integer format, or [0, 1] for floats and normalised textures. */
export const getSurfaceRange = (surface: Surface): Range => getSampleRange(getValueFormat(surface));

function checkTexture(name: string, texture: GPUTexture, { width, height }: FrameSize, access: 'read' | 'write'): void {
  const createTextureError = (problem: string) => new TypeError(`${name}.texture ${problem}`);
  if (!TEXTURE_FORMATS[texture?.format]) {
    throw createTextureError(`must be a GPUTexture of one of the formats ${Object.keys(TEXTURE_FORMATS).join(', ')}`);
  }
  if (texture.dimension !== '2d' || texture.sampleCount !== 1)
    throw createTextureError('must be 2-D and not multisampled');
  if (texture.width !== width || texture.height !== height) {
    throw createTextureError(`must be ${width} x ${height}, not ${texture.width} x ${texture.height}`);
  }
  const usage = access === 'read' ? 'TEXTURE_BINDING' : 'STORAGE_BINDING';
  if (!(texture.usage & GPUTextureUsage[usage])) throw createTextureError(`needs the usage ${usage}`);
}

function checkBuffer(name: string, surface: BufferSurface, { width, height }: FrameSize): void {
  const { format } = surface;
  if (!isBufferFormat(format))
    throw new TypeError(`${name}.format must be one of ${Object.keys(BUFFER_FORMATS).join(', ')}`);
  const sampleBytes = getBytesPerSample(format);
  const rowBytes = width * sampleBytes;
  const pitchBytes = surface.bytesPerRow ?? rowBytes;
  if (!(pitchBytes >= rowBytes && pitchBytes % sampleBytes === 0)) {
    throw new TypeError(
      `${name}.bytesPerRow must be a multiple of ${sampleBytes} and at least ${rowBytes}, not ${pitchBytes}`,
    );
  }
  const sizeBytes = (height - 1) * pitchBytes + rowBytes;
  checkSpan(`${name}.`, surface, { usage: 'STORAGE', alignmentBytes: sampleBytes, sizeBytes });
}

/** Throws an error that starts with `name`, unless `surface` supports this `access` to a frame of `size`. */
export function checkSurface(name: string, surface: Surface, size: FrameSize, access: 'read' | 'write'): void {
  if (typeof surface !== 'object' || surface === null || !('texture' in surface || 'buffer' in surface)) {
    throw new TypeError(`${name} must be { buffer, format } or { texture }`);
  }
  if ('texture' in surface) checkTexture(name, surface.texture, size, access);
  else checkBuffer(name, surface, size);
}

/** A range of a surface's rows, as bindings for shaders/include/read_surface.wgsl and write_surface.wgsl. */
export interface BoundRows {
  /** The option SOURCE or DESTINATION. */
  option: { bits?: number; type: 'u32' | 'i32' | 'f32'; colour?: boolean; textureFormat?: string };
  /** The parameter `source_rows` or `destination_rows`. */
  rows: readonly [top: number, firstByte: number, bytesPerRow: number];
  region?: Region;
  texture?: GPUTexture;
}

/**
 * Binds only the rows `[top, bottom)`, so a frame may exceed the binding size limit. `firstRow` is at the surface's
 * offset.
 */
export function bindRows(surface: Surface, width: number, top: number, bottom: number, firstRow = 0): BoundRows {
  if ('texture' in surface) {
    const { texture } = surface;
    const { format } = texture;
    const option = { type: getTexelType(format), colour: format.includes('g'), textureFormat: format } as const;
    return { option, rows: [0, 0, 0], texture };
  }
  const { bits, type } = BUFFER_FORMATS[surface.format];
  const rowBytes = (width * bits) / 8;
  const { buffer, offset = 0, bytesPerRow = rowBytes } = surface;
  const startBytes = offset + (top - firstRow) * bytesPerRow;
  const { region, leadBytes } = createAlignedBinding(buffer, startBytes, (bottom - top - 1) * bytesPerRow + rowBytes);
  return { option: { bits, type }, rows: [top, leadBytes, bytesPerRow], region };
}

/** Returns the number of invocations that `write_run` needs for a run of `pixels`, at any alignment. */
export const countWriteInvocations = ({ option: { bits } }: BoundRows, pixels: number) =>
  bits ? ceilDiv(pixels * bits + 32 - bits, 32) : pixels;

/** Returns the format in which `sampleType` is uploaded. If the two differ, `narrowSamples` converts the frames. */
export const getGpuFormat = (sampleType: SampleType): BufferFormat =>
  isBufferFormat(sampleType) ? sampleType : 'float32';
