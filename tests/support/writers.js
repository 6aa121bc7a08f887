// Encoders for other tools' formats, written from their published layouts, that create test inputs for the readers.
import { deflateSync } from 'node:zlib';
import { createHdf5 } from '../../src/formats/hdf5.ts';

/** Creates an array for the HDF5 or MAT encoder. `shape` is in C order (last axis fastest). */
export const createStoredArray = (shape, real, imag) => ({ shape, real, imag });

/** MATLAB's cell array and struct array. A string is a character array. */
export const createCellArray = (cells) => ({ cells });
export const createStructArray = (structs) => (structs.length === 1 ? structs[0] : { structs });

const isArray = (node) => typeof node === 'number' || 'real' in node;
const normalizeArray = (node) => (typeof node === 'number' ? createStoredArray([1, 1], [node]) : node);

/** Nested objects become groups, and keys that start with @ their attributes. Numbers are f32, as MATLAB's UFF has them. */
export function encodeHdf5(tree, { Numbers = Float32Array, compound = false } = {}) {
  let referenceCount = 0;
  function addReferences(group, name, values) {
    const targets = group.root.get('#refs#') ?? group.root.create_group('#refs#');
    const data = values.map((value) => {
      const targetName = `r${referenceCount++}`;
      fillGroup(targets, { [targetName]: value });
      return targets.get(targetName).create_reference();
    });
    return group.create_dataset({ name, data, shape: [values.length, 1] });
  }
  function fillGroup(group, node) {
    for (const [name, child] of Object.entries(node)) {
      if (name.startsWith('@')) group.create_attribute(name.slice(1), child);
      else if (typeof child === 'string')
        group.create_dataset({ name, data: compound ? Uint16Array.from(Buffer.from(child)) : child });
      else if (child.cells) addReferences(group, name, child.cells).create_attribute('MATLAB_class', 'cell');
      else if (child.structs) {
        const struct = group.create_group(name);
        for (const field of Object.keys(child.structs[0]))
          addReferences(
            struct,
            field,
            child.structs.map((entry) => entry[field]),
          );
      } else if (!isArray(child) || child.real?.shape) fillGroup(group.create_group(name), child);
      else {
        const { shape, real, imag } = normalizeArray(child);
        const [re, im] = [real, imag].map((values) => values && Numbers.from(values));
        if (im && !compound)
          fillGroup(group.create_group(name), {
            real: createStoredArray(shape, real),
            imag: createStoredArray(shape, imag),
          });
        else
          group.create_dataset({
            name,
            shape,
            data: im
              ? new Map([
                  ['real', re],
                  ['imag', im],
                ])
              : re,
          });
      }
    }
  }
  return createHdf5((root) => fillGroup(root, tree));
}

/** MAT v7.3: HDF5 behind a 512-byte header. */
export async function encodeMat73(tree) {
  return Buffer.concat([
    Buffer.from('MATLAB 7.3 MAT-file'.padEnd(512)),
    await encodeHdf5(tree, { Numbers: Float64Array, compound: true }),
  ]);
}

const viewAsBuffer = (typed) => Buffer.from(typed.buffer);
function encodeElement(type, bytes) {
  if (bytes.length > 0 && bytes.length <= 4)
    return Buffer.concat([viewAsBuffer(Uint16Array.of(type, bytes.length)), bytes], 8);
  return Buffer.concat([viewAsBuffer(Uint32Array.of(type, bytes.length)), bytes], 8 + 8 * Math.ceil(bytes.length / 8));
}

function encodeMatrix(name, node) {
  const encodeHead = (flags, shape) => [
    encodeElement(6, viewAsBuffer(Uint32Array.of(flags, 0))),
    encodeElement(5, viewAsBuffer(Int32Array.from(shape).reverse())),
    encodeElement(1, Buffer.from(name)),
  ];
  const encodeContents = (classId, count, contents) =>
    encodeElement(14, Buffer.concat([...encodeHead(classId, [count, 1]), ...contents]));
  if (typeof node === 'string')
    return encodeContents(4, node.length, [encodeElement(4, viewAsBuffer(Uint16Array.from(Buffer.from(node))))]);
  if (node.cells)
    return encodeContents(
      1,
      node.cells.length,
      node.cells.map((cell) => encodeMatrix('', cell)),
    );
  if (isArray(node)) {
    const { shape, real, imag } = normalizeArray(node);
    const parts = [real, imag]
      .filter(Boolean)
      .map((values) => encodeElement(9, viewAsBuffer(Float64Array.from(values))));
    return encodeElement(14, Buffer.concat([...encodeHead(imag ? 0x806 : 6, shape), ...parts]));
  }
  const { structs = [node] } = node;
  const names = encodeElement(
    1,
    Buffer.from(
      Object.keys(structs[0])
        .map((key) => key.padEnd(32, '\0'))
        .join(''),
    ),
  );
  const fields = structs.flatMap((struct) => Object.values(struct).map((field) => encodeMatrix('', field)));
  return encodeContents(2, structs.length, [encodeElement(5, viewAsBuffer(Int32Array.of(32))), names, ...fields]);
}

export function encodeMat5(tree, { compressed = false } = {}) {
  const wrapCompressed = (bytes) => Buffer.concat([viewAsBuffer(Uint32Array.of(15, bytes.length)), bytes]);
  const variables = Object.entries(tree).map(([name, node]) =>
    compressed ? wrapCompressed(deflateSync(encodeMatrix(name, node))) : encodeMatrix(name, node),
  );
  return Buffer.concat([Buffer.from(`${'MATLAB 5.0 MAT-file'.padEnd(124)}\0\x01IM`), ...variables]);
}
