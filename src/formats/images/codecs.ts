/**
 * The CPU-intensive codecs, which can run on a worker thread. Their arguments and results are structured-cloneable, and
 * each module is imported on first use.
 */
const CODECS = {
  decodePng: async () => (await import('./png-codec.ts')).decodePng,
  encodePng: async () => (await import('./png-codec.ts')).encodePng,
  decodeJpeg: async () => (await import('./jpeg-codecs.ts')).decodeJpeg,
  encodeJpeg: async () => (await import('./jpeg-codecs.ts')).encodeJpeg,
  encodeJpegLs: async () => (await import('./jpeg-codecs.ts')).encodeJpegLs,
  decodeDicomFrame: async () => (await import('./dicom/pixels.ts')).decodeFrame,
  decodeTiffPage: async () => (await import('./tiff/pixels.ts')).decodePage,
};

type Codecs = { [Name in keyof typeof CODECS]: Awaited<ReturnType<(typeof CODECS)[Name]>> };

export interface CodecRunner {
  /** The number of frames that the runner can usefully process concurrently. */
  concurrency: number;
  run<Name extends keyof Codecs>(
    name: Name,
    job: Parameters<Codecs[Name]>[0],
  ): Promise<Awaited<ReturnType<Codecs[Name]>>>;
}

export const inlineCodecRunner: CodecRunner = {
  concurrency: 1,
  run: async (name, job) => (await CODECS[name]())(job as never) as never,
};

const MAX_BYTES_IN_FLIGHT = 2 ** 27;

export const computeMaxFramesInFlight = ({ concurrency }: CodecRunner, bytesPerFrame: number) =>
  Math.max(1, Math.min(concurrency, Math.floor(MAX_BYTES_IN_FLIGHT / bytesPerFrame)));
