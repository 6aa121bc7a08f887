import type { Modality } from './modality.ts';

export const SAMPLE_ARRAYS = {
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

export type SampleType = keyof typeof SAMPLE_ARRAYS;

/** One frame's stored values: row-major, top row first, with interleaved channels. */
export type FrameSamples = InstanceType<(typeof SAMPLE_ARRAYS)[SampleType]>;

/** A sequential destination for a file's bytes. The caller may reuse an array once `write` has resolved. */
export interface ByteSink {
  write(bytes: Uint8Array): Promise<void>;
  /** Overwrites the bytes of the first `write` with `bytes`, which must have the same length. */
  rewriteStart(bytes: Uint8Array): Promise<void>;
}

export type Vector = [number, number, number];

/** An axis beyond x and y. Frames run along the first such axis fastest. */
export interface ExtraAxis {
  size: number;
  /** Absent if the file does not state it. A first extra axis with a step and no kind is spatial. */
  kind?: 'space' | 'time' | 'channel';
  /** In millimetres along a spatial axis, and in `unit` along a time axis. */
  step: number | null;
  /** The unit of a time axis's step. Absent if the file does not state it. */
  unit?: 's' | 'ms' | 'us';
  /** The frames are unevenly spaced, and `step` is their mean interval. */
  irregular?: boolean;
}

export const AXIS_ORDERS = ['xyz', 'yxz', 'xzy', 'yzx', 'zyx', 'zxy'] as const;

/**
 * The stored axes that run across the scan, along its depth, and from slice to slice. x is the column, y is the row, and
 * z is the first extra axis.
 */
export type AxisOrder = (typeof AXIS_ORDERS)[number];

/** The position of the samples, in millimetres towards the patient's left, posterior and superior (LPS). */
export interface Placement {
  origin: Vector;
  /** The displacement for one step in x, in y, and along the spatial extra axis. */
  steps: [Vector, Vector, Vector];
}

/** A rectangle that a scanner declares, in pixels, with both ends included. */
export interface ScreenRegion {
  box: [left: number, top: number, right: number, bottom: number];
  /** `image` is a 2-D scan, with or without colour flow. `other` is a spectral, M-mode, waveform or graphics pane. */
  kind: 'image' | 'other';
}

/** The metadata of a stack of frames. It has no patient data, so it is safe to print. */
export interface StackInfo {
  width: number;
  height: number;
  frames: number;
  /** Grey, grey + alpha, RGB or RGBA. Palettes and YBR are decoded to RGB. */
  channels: number;
  sampleType: SampleType;
  spacingMm: { x: number; y: number } | null;
  /** The range that the header declares, such as 0 to 4095 for 12 stored bits. The data may exceed it. */
  declaredRange?: [number, number];
  /** The lowest and highest stored value that the header declares to be padding, which is not image data. */
  padding?: [number, number];
  /** The modality that the header declares. */
  modality?: Modality;
  /** The header declares the values to be class labels. */
  isSegmentation?: boolean;
  /** The lowest value is shown as white. */
  inverted: boolean;
  /** Empty, unless the header has regions and all of them fit the image. */
  regions: ScreenRegion[];
  warnings: string[];
  /** Their sizes multiply to `frames`. Without them, frames lie along one axis of unknown step. */
  extraAxes?: ExtraAxis[];
  placement?: Placement;
  /** The file implies that depth does not run down its frames. */
  axes?: AxisOrder;
  /** Converts stored values to the file's physical unit. Frames hold the stored values. */
  rescale?: { slope: number; intercept: number };
  /** The pixels have been through lossy compression, named by its DICOM term if that is known. */
  lossy?: { method?: string };
  /** The video has an audio stream. */
  hasSound?: boolean;
}

export interface StackReader {
  info: StackInfo;
  /** Each call starts again at the first frame. Memory does not grow with the number of frames. */
  frames(): AsyncIterable<FrameSamples>;
}

export type VideoFormatName = 'mp4' | 'mov' | 'avi' | 'mkv' | 'webm' | 'gif';

export type FormatName =
  | 'dicom'
  | 'tiff'
  | 'png'
  | 'jpeg'
  | 'bmp'
  | 'nifti'
  | 'nrrd'
  | 'metaimage'
  | 'npy'
  | 'heidelberg'
  | 'matlab'
  | VideoFormatName;

/** An opened file. */
export interface Stack extends StackReader {
  format: FormatName;
  /** The same for all the files of one DICOM series. */
  series?: string;
  /** The original header, which may identify the patient. Only a writer of the same format reads it. */
  header?: () => unknown;
}

export interface StackFile extends Stack {
  /** The file itself, and the data file of a detached header. No output may replace either. */
  paths: string[];
  close(): Promise<void>;
}

/** A file that holds no image at all, as opposed to a damaged or unsupported one. */
export class NotAnImageError extends Error {}

export interface StackWriter {
  /** Appends a frame with the reader's size and sample type. It resolves when the writer can accept another. */
  append(frame: FrameSamples): Promise<void>;
  /** Completes the file. It rejects unless every frame has been appended. */
  finish(): Promise<void>;
}
