// Frames are stored as blobs, which the browser pages to disk. The screen and a download both read them through
// `blendFrames`, so they cannot differ.
import { type FrameSamples, type GreyFrame, readGreyFrames, type Stack, type StackInfo } from 'speckless';

/** The mapping from samples to display levels. */
export type DisplayScale = Omit<GreyFrame, 'samples' | 'stored'>;

export const getDisplayScale = ({ samples, stored, ...scale }: GreyFrame): DisplayScale => scale;

/** Reads a frame into a new array. */
export type StoredFrame = () => Promise<FrameSamples>;

export function storeFrame(samples: FrameSamples): StoredFrame {
  const blob = new Blob([samples as Uint8Array<ArrayBuffer>]);
  const SampleArray = samples.constructor as new (buffer: ArrayBuffer) => FrameSamples;
  return async () => new SampleArray(await blob.arrayBuffer());
}

/** A file whose frames have all been decoded. */
export interface StoredStack extends Stack {
  storedFrames: StoredFrame[];
  /** The scale of a frame that has not been filtered yet. */
  previewScale: DisplayScale;
}

const MAX_DECODED_GIB = 2;

function checkDecodedSize({ width, height, frames, channels, sampleType }: StackInfo): void {
  const sizeGiB = (width * height * frames * channels * Number(sampleType.replace(/\D/g, ''))) / 8 / 2 ** 30;
  if (sizeGiB <= MAX_DECODED_GIB) return;
  throw new RangeError(
    `its frames take ${sizeGiB.toFixed(1)} GiB, and this page's limit is ${MAX_DECODED_GIB} GiB; use the command line`,
  );
}

/** Decodes every frame of `source`. `onProgress` receives a fraction, and may throw to cancel. */
export async function storeStack(source: Stack, onProgress?: (fraction: number) => void): Promise<StoredStack> {
  const { info } = source;
  checkDecodedSize(info);
  const storedFrames: StoredFrame[] = [];
  try {
    for await (const samples of source.frames()) {
      storedFrames.push(storeFrame(samples));
      onProgress?.(storedFrames.length / info.frames);
    }
    if (storedFrames.length < info.frames) throw new Error('the file ends before it');
  } catch (cause) {
    if (info.frames === 1) throw cause;
    const position = `frame ${storedFrames.length + 1} of ${info.frames}`;
    throw new Error(`${position} cannot be decoded: ${(cause as Error).message}`, { cause });
  }
  const stack = {
    ...source,
    storedFrames,
    async *frames() {
      for (const readFrame of storedFrames) yield await readFrame();
    },
  };
  const { value: firstFrame } = await readGreyFrames(stack).next();
  return { ...stack, previewScale: getDisplayScale(firstFrame) };
}

/** Returns (1 - `blend`) * `input` + `blend` * `output`, in stored values, as the library's option `blend` does. */
export function blendFrames(input: FrameSamples, output: FrameSamples, blend: number): FrameSamples {
  if (blend === 1) return output;
  const isFloat = input instanceof Float32Array || input instanceof Float64Array;
  return input.map((before, index) => {
    const after = output[index] as number;
    // An unfiltered sample may be infinite.
    if (before === after) return before;
    const value = before + blend * (after - before);
    return isFloat ? value : Math.round(value);
  });
}
