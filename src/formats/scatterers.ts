import { looksLikeMetres } from '../data/schema.ts';
import { MAX_SCATTERERS } from '../kernels/sim/echo.ts';
import { type Container, countElements, requireArray, type StoredArray } from './arrays.ts';
import { openContainer } from './containers.ts';
import { decodeNpy, isNpy } from './images/npy-codec.ts';
import { readTable } from './table.ts';
import { decodeText } from './text.ts';

export interface ScattererList {
  /** Four values per scatterer: x, y and z in millimetres, and the amplitude. */
  scatterers: Float32Array<ArrayBuffer>;
  /** Three values per scatterer: the x, y and z velocity in mm/s. Absent if the file has no velocities. */
  velocities?: Float32Array<ArrayBuffer>;
}

type Columns = Record<string, ArrayLike<number> | undefined>;

const FIELDS = ['x_mm', 'y_mm', 'z_mm', 'amplitude'];
const VELOCITIES = ['vx_mm_s', 'vy_mm_s', 'vz_mm_s'];
const REQUIRED = ['x_mm', 'z_mm', 'amplitude'];
/** If even the nearest scatterer is deeper than this, the file's unit must be smaller than a millimetre. */
const MAX_NEAREST_DEPTH_MM = 1000;
const MIN_ROW_LENGTH = '0,0,0'.length;

/** Counts the lines that are long enough to contain three numbers. */
function countDataLines(text: string): number {
  let lineCount = 0;
  for (let start = 0, end = 0; end >= 0; start = end + 1) {
    end = text.indexOf('\n', start);
    if ((end < 0 ? text.length : end) - start >= MIN_ROW_LENGTH) lineCount++;
  }
  return lineCount;
}

function readCsvColumns(file: Uint8Array): Columns {
  const text = decodeText(file);
  if (text.length > MIN_ROW_LENGTH * MAX_SCATTERERS) checkScattererCount(countDataLines(text) - 1);
  const columns: Record<string, number[]> = Object.fromEntries(REQUIRED.map((name) => [name, []]));
  readTable(text, { required: REQUIRED, optional: ['y_mm', ...VELOCITIES] }, (values) => {
    for (const [name, value] of Object.entries(values)) {
      columns[name] ??= [];
      columns[name].push(value as number);
    }
  });
  return columns;
}

function checkScattererCount(count: number): void {
  if (count > MAX_SCATTERERS) throw new Error(`${count} scatterers exceed the limit of ${MAX_SCATTERERS}`);
}

function readRealValues(array: StoredArray, name: string, valuesPerScatterer = 1): ArrayLike<number> {
  checkScattererCount(countElements(array.shape) / valuesPerScatterer);
  if (array.complex) throw new Error(`${name} must be real`);
  return array.read().real;
}

/** Validates the shape that an npy file declares, and returns its row and column counts. */
export function checkScattererShape(shape: number[]): [number, number] {
  const [count = 0, width = 0] = shape.length === 1 ? [1, ...shape] : shape;
  if (shape.length > 2 || (width !== 4 && width !== 7)) {
    throw new Error(
      `the array shape is ${shape.join(' x ')}, but must have a row of ${FIELDS.join(', ')} for each scatterer, and may add ${VELOCITIES.join(', ')}`,
    );
  }
  checkScattererCount(count);
  return [count, width];
}

function readNpyColumns(array: StoredArray): Columns {
  const [count, width] = checkScattererShape(array.shape);
  const values = readRealValues(array, 'the array', width);
  const extractColumn = (index: number) =>
    new Float32Array(count).map((_, row) => values[row * width + index] as number);
  return Object.fromEntries(
    [...FIELDS, ...VELOCITIES].slice(0, width).map((name, index) => [name, extractColumn(index)]),
  );
}

/** Reads vectors with the CSV column names, or Field II's N x 3 positions in metres and their amplitudes. */
function readWorkspaceColumns(file: Container): Columns {
  const names = file.listChildren('');
  const readVariable = (name: string, valuesPerScatterer = 1) =>
    readRealValues(requireArray(file, name), name, valuesPerScatterer);
  if (names.includes('x_mm')) {
    return Object.fromEntries(
      [...FIELDS, ...VELOCITIES]
        .filter((name) => names.includes(name) || REQUIRED.includes(name))
        .map((name) => [name, readVariable(name)]),
    );
  }
  const [positions, amplitudes] = [/^(phantom_)?positions$/, /^(phantom_)?amp(litudes)?$/].map((pattern) =>
    names.find((name) => pattern.test(name)),
  );
  if (!positions || !amplitudes)
    throw new Error(`the file has neither ${REQUIRED.join(', ')} nor positions and amplitudes`);
  const { shape } = requireArray(file, positions);
  if (shape.length !== 2 || shape[0] !== 3)
    throw new Error(`${positions} must have three columns: x, y and z in metres`);
  const [metres, count] = [readVariable(positions, 3), countElements(shape) / 3];
  const extractAxisMm = (index: number) =>
    new Float32Array(count).map((_, row) => 1000 * (metres[index * count + row] as number));
  return {
    x_mm: extractAxisMm(0),
    y_mm: extractAxisMm(1),
    z_mm: extractAxisMm(2),
    amplitude: readVariable(amplitudes),
  };
}

function packColumns(columns: Columns, names: string[], count: number): Float32Array<ArrayBuffer> {
  const packed = new Float32Array(count * names.length);
  for (const [index, name] of names.entries()) {
    const column = columns[name];
    if (column && column.length !== count)
      throw new Error(`${name} has ${column.length} values, but x_mm has ${count}`);
    for (let row = 0; column && row < count; row++) {
      const value = Math.fround(column[row] as number);
      if (!Number.isFinite(value)) throw new Error(`scatterer ${row + 1}: ${name} is ${column[row]}`);
      packed[row * names.length + index] = value;
    }
  }
  return packed;
}

function checkUnits(scatterers: Float32Array): void {
  let [minDepthMm, maxDepthMm] = [Infinity, 0];
  for (let index = 2; index < scatterers.length; index += 4) {
    minDepthMm = Math.min(minDepthMm, Math.abs(scatterers[index] as number));
    maxDepthMm = Math.max(maxDepthMm, Math.abs(scatterers[index] as number));
  }
  if (looksLikeMetres(maxDepthMm)) {
    throw new Error(`z_mm: the deepest scatterer is only ${maxDepthMm.toPrecision(2)} mm away; are these metres?`);
  }
  if (maxDepthMm > 0 && minDepthMm > MAX_NEAREST_DEPTH_MM) {
    throw new Error(`z_mm: the nearest scatterer is ${Math.round(minDepthMm)} mm away; check the unit`);
  }
}

async function readColumns(file: Uint8Array): Promise<Columns> {
  using workspace = await openContainer(file);
  if (workspace) return readWorkspaceColumns(workspace);
  return isNpy(file) ? readNpyColumns(decodeNpy(file)) : readCsvColumns(file);
}

/** Decodes scatterers from a CSV, npy or MATLAB file, detecting the format from the contents. */
export async function decodeScatterers(file: Uint8Array): Promise<ScattererList> {
  const columns = await readColumns(file);
  const count = columns.x_mm?.length ?? 0;
  checkScattererCount(count);
  const scatterers = packColumns(columns, FIELDS, count);
  checkUnits(scatterers);
  return {
    scatterers,
    velocities: VELOCITIES.some((name) => columns[name]) ? packColumns(columns, VELOCITIES, count) : undefined,
  };
}

/** Returns the scatterers displaced by `seconds` times their velocities. */
export function moveScatterers({ scatterers, velocities }: ScattererList, seconds: number): Float32Array<ArrayBuffer> {
  if (!velocities) return scatterers;
  return scatterers.map((value, index) =>
    index % 4 === 3 ? value : value + seconds * (velocities[index - (index >> 2)] as number),
  );
}
