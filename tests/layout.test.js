import { globSync, readFileSync } from 'node:fs';
import { posix, sep } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';

/** Imports point down this list. Entries of one row do not import each other. */
const ROWS = [
  ['cli'],
  ['node'],
  ['index.ts'],
  ['core.ts', 'kernels.ts'],
  ['jobs'],
  ['eval'],
  ['despeckle'],
  ['mask', 'oct'],
  ['train'],
  ['nn', 'sim'],
  ['beamform'],
  ['formats'],
  ['kernels'],
  ['data'],
  ['runtime'],
  ['util'],
];
const getTopEntry = (file) => file.split('/')[0];
const findRowIndex = (file) => ROWS.findIndex((row) => row.includes(getTopEntry(file)));

/** The specifiers of static, type-only and dynamic imports and of re-exports, with relative ones resolved. */
const listImports = (file, source) =>
  ts.preProcessFile(source).importedFiles.map(({ fileName }) => ({
    specifier: fileName,
    target: fileName.startsWith('.') ? posix.join(file, '..', fileName) : undefined,
  }));

/** Returns one cycle, as a list of files, for each back edge of a depth-first search. */
function findCycles(importsByFile) {
  const [visited, cycles] = [new Set(), []];
  function visitFile(file, ancestors) {
    if (ancestors.includes(file)) cycles.push([...ancestors.slice(ancestors.indexOf(file)), file].join(' > '));
    if (visited.has(file)) return;
    visited.add(file);
    for (const { target } of importsByFile.get(file) ?? []) if (target) visitFile(target, [...ancestors, file]);
  }
  for (const file of importsByFile.keys()) visitFile(file, []);
  return cycles;
}

const importsByFile = new Map(
  globSync('**/*.ts', { cwd: 'src' })
    .map((file) => file.replaceAll(sep, '/'))
    .map((file) => [file, listImports(file, readFileSync(`src/${file}`, 'utf8'))]),
);

test('imports point down, and only src/cli and src/node import Node or Dawn', () => {
  const violations = [...importsByFile].flatMap(([file, imports]) => {
    const isAllowed = ({ specifier, target }) => {
      if (!target) return !/^(node:|webgpu$)/.test(specifier) || findRowIndex(file) <= findRowIndex('node');
      const isLower = findRowIndex(target) > findRowIndex(file);
      return isLower || getTopEntry(target) === getTopEntry(file) || target.endsWith('package.json');
    };
    return imports
      .filter((entry) => findRowIndex(file) < 0 || !isAllowed(entry))
      .map(({ specifier }) => `${file} imports ${specifier}`);
  });
  expect(importsByFile.size).toBeGreaterThan(20);
  expect(violations).toEqual([]);
});

test('no files import each other in a cycle', () => expect(findCycles(importsByFile)).toEqual([]));

test('a cycle through a type import, a dynamic import and a re-export is found', () => {
  const sources = {
    'a.ts': "import type { B } from './b.ts';",
    'b.ts': "export const loadC = () => import('./c.ts');",
    'c.ts': "export * from './a.ts';",
  };
  const graph = new Map(Object.entries(sources).map(([file, source]) => [file, listImports(file, source)]));
  expect(findCycles(graph)).toEqual(['a.ts > b.ts > c.ts > a.ts']);
});
