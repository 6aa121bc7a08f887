import { LUMA } from '../../data/image.ts';
import type { FrameSamples } from '../../data/stack.ts';

export interface YCbCrEncoding {
  /** The weights of red, green and blue in Y. */
  lumaWeights: number[];
  /** For each of Y, Cb and Cr, the codes of zero and of full scale. */
  referenceCodes: number[];
}

/** Full-range ITU-R BT.601, as in JPEG. */
export const FULL_RANGE_YCBCR: YCbCrEncoding = {
  lumaWeights: [LUMA.red, LUMA.green, LUMA.blue],
  referenceCodes: [0, 255, 128, 255, 128, 255],
};

/** Converts 8-bit samples with the equations of TIFF 6.0, sections 20 and 21. */
export function convertYCbCrToRgb(samples: FrameSamples, encoding = FULL_RANGE_YCBCR): FrameSamples {
  const [redWeight, greenWeight, blueWeight] = encoding.lumaWeights as [number, number, number];
  const [yZero = 0, yFull = 0, cbZero = 0, cbFull = 0, crZero = 0, crFull = 0] = encoding.referenceCodes;
  const yScale = 255 / (yFull - yZero);
  const blueScale = ((2 - 2 * blueWeight) * 127) / (cbFull - cbZero);
  const redScale = ((2 - 2 * redWeight) * 127) / (crFull - crZero);
  const [greenFromRed, greenFromBlue] = [redWeight / greenWeight, blueWeight / greenWeight];
  const rgb = new Uint8ClampedArray(samples.length);
  for (let index = 0; index < samples.length; index += 3) {
    const y = ((samples[index] as number) - yZero) * yScale;
    const blueDifference = ((samples[index + 1] as number) - cbZero) * blueScale;
    const redDifference = ((samples[index + 2] as number) - crZero) * redScale;
    rgb[index] = y + redDifference;
    rgb[index + 1] = y - greenFromRed * redDifference - greenFromBlue * blueDifference;
    rgb[index + 2] = y + blueDifference;
  }
  return new Uint8Array(rgb.buffer);
}
