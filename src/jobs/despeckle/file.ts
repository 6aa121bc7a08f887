import type { ScaleOptions } from '../../data/grey-frames.ts';
import type { FrameSamples, StackReader } from '../../data/stack.ts';
import { NotAScanError } from '../../despeckle/not-a-scan.ts';
import type { DespecklerPool } from '../../despeckle/pool.ts';
import { despeckleWithPool, type FrameSettings, type StackResult } from '../../despeckle/stack.ts';
import type { StackFileWriter } from '../../formats/images/writer.ts';

export interface FileResult extends StackResult {
  /** Warnings from the reader, the writer and the filter. */
  warnings: string[];
}

/** The flag that forces filtering of a file in which no scan is detected. */
const OVERRIDE_FLAG = '--mask none';

/** Describes what was detected in a stack, where the user may need to override it. */
export function listWarnings(result: StackResult, settings: FrameSettings): string[] {
  const warnings: string[] = [];
  if (result.notAScan)
    warnings.push(`nothing was filtered, as ${new NotAScanError(result.notAScan, OVERRIDE_FLAG).message}`);
  else if (!result.filtered && settings.blend !== 0) warnings.push('nothing was filtered, as the mask is empty');
  if (result.axes !== 'xyz' && !settings.axes) {
    const [, depthAxis, sliceAxis] = result.axes;
    warnings.push(
      `depth was taken to run along ${depthAxis}, and the slices along ${sliceAxis}; use --axes xyz to filter the frames as they are stored`,
    );
  }
  if (result.intensity === 'linear' && !settings.intensity) {
    warnings.push(
      'the input was detected as a linear envelope, and filtered on a compressed scale; use --intensity log if it is already log-compressed',
    );
  }
  return warnings;
}

/**
 * Despeckles `reader` into `writer`, and aborts `writer` on failure. Throws `NotAScanError` if a file contains no scan.
 * A stream gets a warning instead, because its frames have already been written.
 */
export async function despeckleFile(
  pool: DespecklerPool,
  reader: StackReader,
  writer: StackFileWriter,
  settings: FrameSettings,
  seriesScale: ScaleOptions = {},
): Promise<FileResult> {
  let result: StackResult;
  try {
    const unfinishedWriter = { append: (frame: FrameSamples) => writer.append(frame), finish: async () => {} };
    result = await despeckleWithPool(pool, reader, unfinishedWriter, { ...settings, ...seriesScale });
    if (result.notAScan && reader.info.frames < Infinity) throw new NotAScanError(result.notAScan);
    await writer.finish();
  } catch (error) {
    await writer.abort();
    throw error instanceof NotAScanError ? new NotAScanError(error.kind, OVERRIDE_FLAG) : error;
  }
  return { ...result, warnings: [...reader.info.warnings, ...writer.warnings, ...listWarnings(result, settings)] };
}
