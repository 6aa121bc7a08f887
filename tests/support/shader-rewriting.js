// Rewrites of generated WGSL that check it without a GPU. Both report through the binding `fault_flags`.

export const FAULT_BINDING = 15;
export const FAULTS = { 'an index out of range': 1, 'a misaligned matrix': 2 };

const CHECK_FUNCTION = `
@group(0) @binding(${FAULT_BINDING}) var<storage, read_write> fault_flags: atomic<u32>;
fn check_index(index: u32, length: u32) -> u32 {
  if index >= length { atomicOr(&fault_flags, 1); }
  return min(index, length - 1);
}`;

/** Wraps each index into a storage or workgroup array in `check_index`. */
export function addIndexChecks(code) {
  const lengths = new Map([
    ...code.matchAll(/var<storage.*?> (\w+): array</g).map(([, name]) => [name, `arrayLength(&${name})`]),
    ...code.matchAll(/var<workgroup> (\w+): array<.*, (\d+)>;/g).map(([, name, length]) => [name, length]),
  ]);
  const openBrackets = [];
  const checkedCode = code.replace(/(\.?\w*)\[|\]/g, (token, name) => {
    if (token === ']') return openBrackets.pop();
    openBrackets.push(lengths.has(name) ? `), ${lengths.get(name)})]` : ']');
    return lengths.has(name) ? `${name}[check_index(u32(` : token;
  });
  return checkedCode + CHECK_FUNCTION;
}

/**
 * Replaces 16 x 16 subgroup matrices by plain WGSL, for subgroups of 32 threads. A thread holds 8 neighbouring sums.
 * An operand is a view of its array, which no shader writes. Vulkan aligns offsets and strides to 16 bytes.
 */
export function emulateMatrices(code) {
  if (!code.includes('subgroup_matrix_left<f16, 16, 16>')) return code;
  const findArray = (pattern) => pattern.exec(code)[1];
  const [left, right] = [findArray(/Load<Left, \w+>\(\s*&(\w+)/), findArray(/Load<Right, \w+>\(\s*&(\w+)/)];
  const destination = findArray(/Store<row_major>\(\s*&(\w+)/);
  const mapColumns = (format) => Array.from({ length: 8 }, (_, column) => format(column));
  const rewritten = code
    .replace(/^(enable subgroups|enable chromium|diagnostic|alias (Left|Right|Sums)).*$/gm, '')
    .replace(
      /@builtin\(subgroup_id\) subgroup: u32,([\s\S]*?\) \{)/,
      '$1 let subgroup = thread / 32; lane = thread % 32;',
    )
    .replace(/subgroupMatrixLoad<\w+, (\w+)>\(\s*&\w+,/g, (_, order) => `view_matrix(${order === 'row_major'},`)
    .replace(/subgroupMatrixStore<row_major>\(\s*&\w+,/g, 'store_matrix(')
    .replaceAll('subgroupMatrixMultiplyAccumulate', 'multiply_matrices')
    .replaceAll('Left(1)', 'MatrixView(0, vec2u(), true)');
  return `${rewritten}
alias Sums = mat2x4f;
struct MatrixView { offset: u32, steps: vec2u, is_ones: bool }
var<private> lane: u32;
fn view_matrix(row_major: bool, offset: u32, stride: u32) -> MatrixView {
  if (offset | stride) % 8 != 0 { atomicOr(&fault_flags, 2); }
  return MatrixView(offset, select(vec2u(1, stride), vec2u(stride, 1), row_major), false);
}
fn multiply_matrices(a: MatrixView, b: MatrixView, old: Sums) -> Sums {
  var sums = old;
  // The bound is no constant, so that the compiler keeps the loop.
  for (var k = 0u; k < 16 + lane / 32; k++) {
    let factor = select(f32(${left}[a.offset + dot(a.steps, vec2u(lane / 2, k))]), 1, a.is_ones);
    let first = b.offset + dot(b.steps, vec2u(k, lane % 2 * 8));
    sums += factor * Sums(${mapColumns((column) => `f32(${right}[first + ${column} * b.steps.y])`).join(', ')});
  }
  return sums;
}
fn store_matrix(offset: u32, sums: Sums, stride: u32) {
  if (offset | stride) % 4 != 0 { atomicOr(&fault_flags, 2); }
  let first = offset + lane / 2 * stride + lane % 2 * 8;
  ${mapColumns((column) => `${destination}[first + ${column}] = sums[${column >> 2}][${column & 3}];`).join('\n')}
}`;
}
