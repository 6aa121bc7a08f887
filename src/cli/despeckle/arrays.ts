import { DespecklerPool } from '../../despeckle/pool.ts';
import { despeckleWithPool, selectKernels } from '../../despeckle/stack.ts';
import { createStackBlob, openStack } from '../../formats/formats.ts';
import { splitNpyFiles } from '../../formats/npy-stream.ts';
import { listWarnings } from '../../jobs/despeckle/file.ts';
import { addFileContext } from '../../node/file-errors.ts';
import { createMemorySource } from '../../util/bytes.ts';
import { openChosenDevice } from '../adapter.ts';
import { logWarning } from '../output.ts';
import { writeStdout } from './file.ts';
import type { DespeckleOptions, Settings } from './settings.ts';

/** Despeckles each .npy array on stdin as if it were a file, and writes the result to stdout before it reads the next. */
export async function runArrayStream(options: DespeckleOptions, settings: Settings): Promise<void> {
  const device = await openChosenDevice(options);
  const pools = new Map<string, DespecklerPool>();
  async function despeckleArrays(): Promise<void> {
    let arrayCount = 0;
    for await (const file of splitNpyFiles(process.stdin)) {
      const stack = await openStack(createMemorySource(file));
      const { width, height, frames } = stack.info;
      const kernels = options.kernels ?? selectKernels(device, width * height * frames, settings.filter);
      const pool = pools.getOrInsertComputed(
        kernels,
        () => new DespecklerPool(device, { ...settings.filter, kernels }),
      );
      const writer = await createStackBlob(stack, { format: 'npy', description: '' });
      const result = await despeckleWithPool(pool, stack, writer, settings.frames);
      arrayCount++;
      for (const warning of [...stack.info.warnings, ...listWarnings(result, settings.frames)])
        logWarning(`stdin, array ${arrayCount}`, warning);
      await writeStdout(await writer.blob().bytes());
    }
  }
  await addFileContext('stdin', despeckleArrays()).finally(() => {
    for (const pool of pools.values()) pool.destroy();
  });
}
