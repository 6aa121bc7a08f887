import type { Dataset } from './dataset.ts';
import type { Palette } from './palette.ts';

/** The source information that is required to write a derived object. */
export interface DicomHeader {
  dataset: Dataset;
  explicit: boolean;
  palette?: Palette;
  /** Present if this file's transfer syntax is lossy. */
  loss?: { method: string; ratio: number };
}
