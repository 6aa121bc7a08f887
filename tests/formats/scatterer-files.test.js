import { expect, test } from 'vitest';
import { encodeNpy } from '../../src/formats/images/npy-codec.ts';
import { decodeScatterers, moveScatterers } from '../../src/formats/scatterers.ts';
import { createStoredArray, encodeMat5, encodeMat73 } from '../support/writers.js';

const EXPECTED = Float32Array.of(-1.5, 0.25, 20, 1, 3, 0, 1250.5 / 50, -0.002);
const decodeScattererFile = async (file) => decodeScatterers(Buffer.from(await file));
const getColumn = (columnIndex, scale = 1) => [EXPECTED[columnIndex] * scale, EXPECTED[columnIndex + 4] * scale];

function createFortranNpy() {
  const file = Buffer.from(
    encodeNpy(Float32Array.from([0, 1, 2, 3].flatMap((columnIndex) => getColumn(columnIndex))), [2, 4]),
  );
  file.write('True ', file.indexOf('False'));
  return file;
}

test.each(
  Object.entries({
    CSV: 'x_mm,y_mm,z_mm,amplitude\n-1.5,0.25,20,1\n3,0,25.01,-2e-3\n',
    'semicolons and decimal commas': 'x_mm;y_mm;z_mm;amplitude\r\n-1,5;0,25;20;1\r\n3;0;25,01;-0,002',
    'a BOM, a title, mixed case, spaces and empty rows':
      '\ufeffMy phantom, v2\n\nX (mm), Y (mm), Z (mm), Amplitude\n\n-1.5, 0.25, 20, 1\n,,,\n3, 0, 25.01, -0.002\n\n',
    'tabs, with columns added and reordered':
      'name\tamplitude\tz_mm\ty_mm\tx_mm\na\t1\t20\t0.25\t-1.5\nb\t-0.002\t25.01\t0\t3\n',
    "NumPy's savetxt":
      '# x_mm y_mm z_mm amplitude\n-1.5e+00  2.5e-01 2.0e+01 1.0e+00\n3.0e+00 0.0e+00 2.501e+01 -2.0e-03\n',
    npy: encodeNpy(EXPECTED, [2, 4]),
    'npy in Fortran order': createFortranNpy(),
    'MAT vectors': encodeMat5(
      Object.fromEntries(
        ['x_mm', 'y_mm', 'z_mm', 'amplitude'].map((name, columnIndex) => [
          name,
          createStoredArray([1, 2], getColumn(columnIndex)),
        ]),
      ),
    ),
    "Field II's metres, in MAT v7.3": encodeMat73({
      phantom_positions: createStoredArray(
        [3, 2],
        [0, 1, 2].flatMap((columnIndex) => getColumn(columnIndex, 1e-3)),
      ),
      phantom_amplitudes: createStoredArray([1, 2], getColumn(3)),
    }),
  }),
)('scatterers read the same from %s', async (_name, file) => {
  expect(await decodeScattererFile(file)).toEqual({ scatterers: EXPECTED, velocities: undefined });
});

test('a header alone is an empty list, and y may be left out', async () => {
  expect((await decodeScattererFile('x_mm,y_mm,z_mm,amplitude\n')).scatterers).toHaveLength(0);
  expect([...(await decodeScattererFile('x_mm,z_mm,amplitude\n1,2,3\n')).scatterers]).toEqual([1, 0, 2, 3]);
});

test('velocities move scatterers', async () => {
  const list = await decodeScattererFile(
    'x_mm,y_mm,z_mm,amplitude,vx_mm_s,vz_mm_s\n1,0,20,5,100,-200\n2,0,30,6,0,400\n',
  );
  expect([...moveScatterers(list, 0.01)]).toEqual([2, 0, 18, 5, 2, 0, 34, 6]);
});

test.each([
  ['x_mm,y_mm,z_mm,amplitude\n0,0,20,1\n0,0,NaN,1\n', 'line 3: z_mm is "NaN", not a number'],
  ['x_mm,y_mm,z_mm,amplitude\n0,0,20\n', 'line 2: amplitude is "", not a number'],
  ['x_mm,y_mm,z_mm,amplitude\n0,0,20,5,1\n', 'line 2 has more cells than the header'],
  ['x_mm;y_mm;z_mm;amplitude\n0,5;0;20;1.000\n', 'line 2: amplitude is "1.000", but earlier numbers use ","'],
  [
    'x_mm,y_mm,z_mm,amplitude\n0.001,0,0.03,1\n',
    'z_mm: the deepest scatterer is only 0.030 mm away; are these metres?',
  ],
  ['x_mm,y_mm,z_mm,amplitude\n0,0,30000,1\n', 'z_mm: the nearest scatterer is 30000 mm away'],
  ['x_mm,z_mm,amplitude\n# a comment\n#DIV/0!,20,1\n', 'line 3: x_mm is "#DIV/0!", not a number'],
  ['label,x_mm,z_mm,amplitude\na,1,20,1\nb,2,30,1\nTotal,3,50,2\n', 'line 4 is a summary ("Total")'],
  ['0,0,20,1\n', 'no line names the columns x_mm, z_mm, amplitude'],
  [encodeNpy(Float32Array.of(0, 0, 20, Number.NaN), [1, 4]), 'scatterer 1: amplitude is NaN'],
  [encodeNpy(EXPECTED, [4, 2]), 'the array shape is 4 x 2'],
  [encodeNpy(EXPECTED, [2, 4]).slice(0, -4), 'the array has 7 values, but its shape requires 8'],
])('an invalid list is rejected with its cause (%#)', async (file, message) => {
  await expect(decodeScattererFile(file)).rejects.toThrow(message);
});
