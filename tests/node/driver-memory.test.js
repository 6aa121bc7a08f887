import { existsSync, readFileSync, statfsSync } from 'node:fs';
import { tmpdir, totalmem } from 'node:os';
import { expect, test, vi } from 'vitest';
import { openDevice } from '../../src/node/device.ts';

test('a software driver keeps no buffer in a file on disk, and XDG_RUNTIME_DIR keeps its value', async (context) => {
  const { bavail = 0, bsize = 0 } = existsSync('/dev/shm') ? statfsSync('/dev/shm') : {};
  context.skip(bavail * bsize < totalmem() / 4, 'needs a /dev/shm of a quarter of the memory');
  vi.stubEnv('XDG_RUNTIME_DIR', tmpdir());
  const device = await openDevice({ device: 'software' });
  device.createBuffer({ size: 1 << 20, usage: GPUBufferUsage.STORAGE });

  const mappedFiles = readFileSync('/proc/self/maps', 'utf8').match(/\S*mesa-shared\S*/g) ?? [];
  expect(mappedFiles.filter((path) => !path.startsWith('/dev/shm/') && !path.startsWith('/memfd:'))).toEqual([]);
  expect(process.env.XDG_RUNTIME_DIR).toBe(tmpdir());
});
