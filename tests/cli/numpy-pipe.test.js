// examples/numpy_pipe.py, and the stream of arrays that it uses.
import { resolve } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeNpy } from '../../src/formats/images/npy-codec.ts';
import { splitNpyFiles } from '../../src/formats/npy-stream.ts';
import { runPython } from '../support/stacks.js';

test('a stream is split into its arrays wherever its chunks end', async () => {
  const files = [
    [2, 3],
    [1, 1],
    [4, 5],
  ].map(([rows, columns]) => Buffer.from(encodeNpy(new Float32Array(rows * columns).fill(rows), [rows, columns])));
  const stream = Buffer.concat(files);
  const splitChunks = (...chunks) => Array.fromAsync(splitNpyFiles(chunks), (file) => Buffer.from(file));
  const property = fc.asyncProperty(fc.array(fc.nat(stream.length)), async (offsets) => {
    const starts = [0, ...offsets.sort((a, b) => a - b)];
    expect(await splitChunks(...starts.map((start, index) => stream.subarray(start, starts[index + 1])))).toEqual(
      files,
    );
  });
  await fc.assert(property, { numRuns: 30 });
  await expect(splitChunks(stream.subarray(0, -1))).rejects.toThrow('the stream ends');
  await expect(splitChunks(Buffer.alloc(20))).rejects.toThrow('numpy.save');
});

test('the Python example gives each array the result that it has alone', (context) => {
  const script = `
sys.dont_write_bytecode = True
sys.path.insert(0, params['examples'])
from numpy_pipe import Despeckler
random = numpy.random.default_rng(1)
narrow, wide = random.integers(60, 200, (2, 64, 96), dtype=numpy.uint8)
narrow[:, 48:] = 0
with Despeckler('--method', 'median', command=params['command']) as despeckle:
    alone = despeckle(narrow)
    others = [despeckle(array) for array in (wide, random.uniform(0.2, 0.8, (2, 40, 48)).astype('float32'))]
    print(json.dumps({
        'isRepeated': bool((despeckle(narrow) == alone).all()),
        'isFiltered': bool(alone[20:40, 10:40].std() < narrow[20:40, 10:40].std() / 2),
        'others': [[array.shape, str(array.dtype)] for array in others],
    }))`;
  const params = { examples: resolve('examples'), command: [process.execPath, resolve('dist/cli/main.js')] };
  expect(runPython(context, script, params)).toEqual({
    isRepeated: true,
    isFiltered: true,
    others: [
      [[64, 96], 'uint8'],
      [[2, 40, 48], 'float32'],
    ],
  });
});
