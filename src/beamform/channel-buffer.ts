import { type Acquisition, countTransmitValues } from '../data/acquisition.ts';
import { TransmitChunk } from '../kernels/shaders.generated.ts';
import {
  type BufferRegion,
  type Buffers,
  getMaxBindingBytes,
  OFFSET_ALIGNMENT_BYTES,
  sliceRegion,
  writeRegion,
} from '../runtime/buffers.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import type { Plan } from '../runtime/plan.ts';
import { encodeStructs } from '../runtime/struct.ts';
import { MAX_SUBMISSION_COST } from '../runtime/submissions.ts';
import { clamp, computeChunkSize, splitIntoChunks } from '../util/math.ts';

const MAX_CHUNK_BYTES = 256 << 20;

/** An upper bound on one transmit's size in any pipeline stage, which is its size as complex f32. */
export const computeTransmitBytes = ({ channels, samples }: Acquisition) => 8 * channels * (samples + 1);
export const getChunkBudgetBytes = (limits: GPUSupportedLimits) =>
  Math.min(getMaxBindingBytes(limits), MAX_CHUNK_BYTES);

export function countTransmitsPerChunk(
  limits: GPUSupportedLimits,
  acquisition: Acquisition,
  frames: number,
  costPerTransmit = 0,
): number {
  const transmitCount = acquisition.transmits.length;
  const maxTransmitCount = Math.min(
    // Binding the caller's buffer at an aligned offset adds up to OFFSET_ALIGNMENT_BYTES before the chunk.
    (getChunkBudgetBytes(limits) - OFFSET_ALIGNMENT_BYTES) / (frames * computeTransmitBytes(acquisition)),
    limits.maxComputeWorkgroupsPerDimension / acquisition.channels,
    MAX_SUBMISSION_COST / (frames * costPerTransmit),
  );
  return computeChunkSize(transmitCount, clamp(Math.floor(maxTransmitCount), 1, transmitCount));
}

/** Channel data is processed in chunks of at most `transmits` transmits of `frames` frames. */
export interface Chunking {
  buffers: Buffers;
  acquisition: Acquisition;
  frames: number;
  transmits: number;
}

/** The GPU location and format of one chunk. */
export interface BoundChunk {
  /** `[frame][transmit][channel][sample]`, after `leadSamples` samples of alignment padding. */
  data: BufferRegion;
  format: 'float32' | 'int16';
  leadSamples: number;
  transmits: number;
  /** One `TransmitChunk`. */
  chunk: BufferRegion;
}

/** A GPU buffer that holds one chunk of channel data at a time. */
export class ChannelBuffer implements Chunking, BoundChunk {
  readonly buffers: Buffers;
  readonly acquisition: Acquisition;
  readonly frames: number;
  readonly data: BufferRegion;
  readonly format = 'float32';
  readonly leadSamples = 0;
  readonly chunk: BufferRegion;
  readonly transmits: number;

  constructor(
    buffers: Buffers,
    acquisition: Acquisition,
    frames: number,
    /** The estimated cost of the most expensive dispatch, for one transmit of one frame. */
    costPerTransmit: number,
  ) {
    this.buffers = buffers;
    this.acquisition = acquisition;
    this.frames = frames;
    this.transmits = countTransmitsPerChunk(buffers.device.limits, acquisition, frames, costPerTransmit);
    this.data = buffers.allocate(4 * frames * this.transmits * countTransmitValues(acquisition));
    this.chunk = buffers.allocate(TransmitChunk.sizeBytes);
  }

  get chunks(): TransmitChunk[] {
    return splitIntoChunks(this.acquisition.transmits.length, this.transmits);
  }

  /** Copies the chunk's transmits of each of `frames` from the host. */
  uploadChunk(frames: readonly Float32Array<ArrayBuffer>[], { first, count }: TransmitChunk): void {
    const values = countTransmitValues(this.acquisition);
    for (const [index, frame] of frames.entries()) {
      const region = sliceRegion(this.data, 4 * index * this.transmits * values, 4 * count * values);
      writeRegion(this.buffers.device, region, frame.subarray(first * values, (first + count) * values));
    }
  }

  /** Calls `fillChunk` to write `chunk` to the buffer, and then submits `plan`. */
  processChunk(chunk: TransmitChunk, fillChunk: (chunk: TransmitChunk) => void, plan?: Plan): Promise<void> {
    const { device } = this.buffers;
    return runWithErrorScopes(device, () => {
      writeRegion(device, this.chunk, encodeStructs(TransmitChunk, [chunk]));
      fillChunk(chunk);
      plan?.submit();
    });
  }
}
