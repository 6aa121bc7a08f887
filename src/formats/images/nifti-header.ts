// The fields of a NIfTI-1 or NIfTI-2 header, in either byte order.
import { createDataView } from '../../util/bytes.ts';

type FieldType = 'Uint8' | 'Int16' | 'Int32' | 'BigInt64' | 'Float32' | 'Float64';

/** Each field's count, and its offset and type in NIfTI-1 and NIfTI-2. */
const FIELDS = {
  headerBytes: [1, [0, 'Int32'], [0, 'Int32']],
  dim: [8, [40, 'Int16'], [16, 'BigInt64']],
  intent: [1, [68, 'Int16'], [504, 'Int32']],
  datatypeAndBits: [2, [70, 'Int16'], [12, 'Int16']],
  pixdim: [8, [76, 'Float32'], [104, 'Float64']],
  dataOffset: [1, [108, 'Float32'], [168, 'BigInt64']],
  slopeAndIntercept: [2, [112, 'Float32'], [176, 'Float64']],
  units: [1, [123, 'Uint8'], [500, 'Int32']],
  descrip: [79, [148, 'Uint8'], [240, 'Uint8']],
  qformAndSformCodes: [2, [252, 'Int16'], [344, 'Int32']],
  quaternionAndOffset: [6, [256, 'Float32'], [352, 'Float64']],
  srows: [12, [280, 'Float32'], [400, 'Float64']],
  magic: [4, [344, 'Uint8'], [4, 'Uint8']],
} satisfies Record<string, [number, [number, FieldType], [number, FieldType]]>;

export const HEADER_BYTES = { 1: 348, 2: 540 };

/** The byte ranges of data_type and db_name, descrip and aux_file, intent_name, and unused_str. */
const TEXT_RANGES = {
  1: [
    [4, 32],
    [148, 252],
    [328, 344],
  ],
  2: [
    [240, 344],
    [508, 524],
    [525, 540],
  ],
};

/** The byte ranges whose fields differ between Analyze 7.5 and NIfTI-1. */
const ANALYZE_RANGES = [
  [39, 40],
  [56, 70],
  [74, 76],
  [120, 124],
  [132, 148],
  [252, 348],
];

export class NiftiHeader {
  readonly bytes: Uint8Array;
  readonly version: 1 | 2;
  readonly littleEndian: boolean;

  constructor(bytes: Uint8Array, version: 1 | 2, littleEndian: boolean) {
    this.bytes = bytes;
    this.version = version;
    this.littleEndian = littleEndian;
  }

  #listSlots(name: keyof typeof FIELDS) {
    const [offset, type] = FIELDS[name][this.version];
    const size = Number(type.replace(/\D+/, '')) / 8;
    return Array.from({ length: FIELDS[name][0] }, (_, index) => ({ byteOffset: offset + index * size, type }));
  }

  get(name: keyof typeof FIELDS): number[] {
    return this.#listSlots(name).map(({ byteOffset, type }) =>
      Number(createDataView(this.bytes)[`get${type}`](byteOffset, this.littleEndian)),
    );
  }

  set(name: keyof typeof FIELDS, values: ArrayLike<number>): void {
    for (const [index, { byteOffset, type }] of this.#listSlots(name).slice(0, values.length).entries()) {
      const value = values[index] as number;
      if (type === 'BigInt64') createDataView(this.bytes).setBigInt64(byteOffset, BigInt(value), this.littleEndian);
      else createDataView(this.bytes)[`set${type}`](byteOffset, value, this.littleEndian);
    }
  }

  /** Copies the first `length` bytes, zero-padded to the minimum header size of a single-file NIfTI. */
  copy(length = this.bytes.length): NiftiHeader {
    const bytes = new Uint8Array(Math.max(length, HEADER_BYTES[this.version] + 4));
    bytes.set(this.bytes.subarray(0, length));
    return new NiftiHeader(bytes, this.version, this.littleEndian);
  }

  #copyWithout(ranges: number[][]): NiftiHeader {
    const header = this.copy(HEADER_BYTES[this.version]);
    for (const [start, end] of ranges) header.bytes.fill(0, start, end);
    return header;
  }

  /** Returns a copy without text fields or extensions. */
  redact(): NiftiHeader {
    return this.#copyWithout(TEXT_RANGES[this.version]);
  }

  /** Returns a copy of an Analyze header with only the fields that have the same meaning in NIfTI-1. */
  convertFromAnalyze(): NiftiHeader {
    const header = this.#copyWithout(ANALYZE_RANGES);
    header.set(
      'dim',
      header.get('dim').map((size) => size || 1),
    );
    return header;
  }
}
