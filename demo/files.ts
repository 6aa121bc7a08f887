import { blobSource, type FormatName, openStack, type Stack } from 'speckless';

/** Containers that go to the browser's video decoder, which reports those that it does not support. */
const VIDEO_EXTENSION = /\.(mp4|m4v|mov|mkv|webm|avi)$/i;

export async function openFile(file: File): Promise<Stack> {
  if (VIDEO_EXTENSION.test(file.name)) return (await import('./video.ts')).openVideo(file);
  return openStack(blobSource(file), { fileName: file.name });
}

/** The formats that are written without loss. */
const EXTENSIONS: Partial<Record<FormatName, string>> = {
  dicom: 'dcm',
  tiff: 'tif',
  png: 'png',
  nifti: 'nii',
  nrrd: 'nrrd',
  metaimage: 'mha',
  npy: 'npy',
  heidelberg: 'vol',
};

/** Returns the format of `stack`, unless that is lossy or read-only: then PNG if it can store the frames, or TIFF. */
export function selectOutputFormat({ format: inputFormat, info }: Stack): { format: FormatName; extension: string } {
  const fallback = info.frames === 1 && info.sampleType === 'uint8' ? 'png' : 'tiff';
  const format = inputFormat in EXTENSIONS ? inputFormat : fallback;
  return { format, extension: EXTENSIONS[format] as string };
}

export function downloadBlob(blob: Blob, fileName: string): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement('a'), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
