/** The sample values of black and white. */
export type Range = readonly [black: number, white: number];

export interface FrameSize {
  width: number;
  height: number;
}
