import { readdirSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import type { SharedCode } from './shared-code.ts';

/** The shader files under `directory` that have an entry point, which excludes those in `include` directories. */
export const listStageFiles = (directory: string) =>
  readdirSync(directory, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.wgsl') && !file.includes('include'))
    .sort()
    .map((file) => resolve(directory, file));

/** One trimmed line of a shader file. `lineNumber` is 1-based. */
export interface SourceLine {
  file: string;
  lineNumber: number;
  text: string;
}

/** The lines of a shader file, with each `#include` replaced by an empty line and, on first use, that file's lines. */
function readSourceLines(file: string, includedFiles = new Set<string>()): SourceLine[] {
  if (includedFiles.has(file)) return [];
  includedFiles.add(file);
  return readFileSync(file, 'utf8')
    .split('\n')
    .flatMap((text, index) => {
      const line = { file, lineNumber: index + 1, text: text.trim() };
      const include = /^#include "(.+)"/.exec(line.text)?.[1];
      if (!include) return [line];
      return [{ ...line, text: '' }, ...readSourceLines(resolve(dirname(file), include), includedFiles)];
    });
}

/** The text of `readSourceLines`, comments included. */
export const spliceIncludes = (file: string) => readSourceLines(file).map(({ text }) => text);

/** The result of `readSourceLines`, without comments or empty lines. */
export const readCodeLines = (file: string): SourceLine[] =>
  readSourceLines(file)
    .map((line) => ({ ...line, text: line.text.replace(/\/\/.*/, '').trim() }))
    .filter(({ text }) => text !== '');

/** The `#option NAME: type` lines: what a launcher must supply to get plain WGSL. */
export function listDeclaredOptions(lines: string[]): { name: string; type: string }[] {
  return lines.flatMap((line) => {
    const [, name, type] = /^#option (\w+): (.+)$/.exec(line) ?? [];
    return name && type ? [{ name, type }] : [];
  });
}

const DIRECTIVES: [RegExp, string][] = [
  [/^#option .+$/, ''],
  [/^#let (.+)$/, 'const $1;'],
  [/^#if (.+)$/, 'if ($1) {'],
  [/^#else$/, '} else {'],
  [/^#for (\w+) in (.+)$/, 'for (let $1 = 0; $1 < $2; $1++) {'],
  [/^#end$/, '}'],
];

/** A gap of more lines than this takes fewer bytes as a line marker than as empty lines. */
const MAX_EMPTY_LINES = 4;

/** Compiles consecutive lines of one file into statements that append to the variable `wgsl`. */
function compileLines(lines: SourceLine[], rootDirectory: string): string {
  const statements: string[] = [];
  const emitLine = (text: string) => statements.push(`wgsl += \`${text}\\n\`;`);
  // The position that the markers so far give to the next line. After a branch or loop, the line number is unknown.
  let currentFile: string | undefined;
  let nextLineNumber = Number.NaN;
  for (const { file, lineNumber, text } of lines) {
    const name = relative(rootDirectory, file)
      .replaceAll(sep, '/')
      .replace(/\.wgsl$/, '');
    const isDeclaration = /^#(option|let) /.test(text);
    // Branches and loops get a marker too, so that every path through them ends in the same file.
    if (file !== currentFile && !isDeclaration) {
      emitLine(`//${lineNumber} ${name}`);
      [currentFile, nextLineNumber] = [file, lineNumber];
    }
    if (text.startsWith('#')) {
      const directive = DIRECTIVES.find(([pattern]) => pattern.test(text));
      if (!directive) throw new Error(`${file}:${lineNumber}: unknown directive "${text}"`);
      const statement = text.replace(...directive);
      if (statement) statements.push(statement);
      if (!isDeclaration) nextLineNumber = Number.NaN;
    } else {
      const gap = lineNumber - nextLineNumber;
      emitLine((gap <= MAX_EMPTY_LINES ? '\n'.repeat(gap) : `//${lineNumber}\n`) + text);
      nextLineNumber = lineNumber + 1;
    }
  }
  // Consecutive lines of WGSL share one string, which keeps bundles small.
  return statements.join('\n').replaceAll('\\n`;\nwgsl += `', '\n');
}

const generateFunction = (parameters: string, body: string) =>
  `(${parameters}) => {\nlet wgsl = '';\n${body}\nreturn wgsl;\n}`;

/** Splits `lines` wherever the file changes. */
function splitByFile(lines: SourceLine[]): SourceLine[][] {
  const starts = [...lines.keys()].filter((index) => lines[index]?.file !== lines[index - 1]?.file);
  return starts.map((start, index) => lines.slice(start, starts[index + 1]));
}

const usesName = (lines: SourceLine[], name: string) =>
  lines.some(({ text }) => new RegExp(`\\b${name}\\b`).test(text));

/** Whether `section` closes exactly the blocks that it opens, and shares no `#let` constant with the rest of `lines`. */
function isSelfContained(section: SourceLine[], lines: SourceLine[]): boolean {
  let depth = 0;
  for (const { text } of section) {
    if (/^#(else|end)$/.test(text) && depth === 0) return false;
    depth += Number(/^#(if|for) /.test(text)) - Number(text === '#end');
  }
  const otherLines = lines.filter((line) => !section.includes(line));
  const constants = lines.flatMap(({ text }) => /^#let (\w+)/.exec(text)?.[1] ?? []);
  return depth === 0 && !constants.some((name) => usesName(section, name) && usesName(otherLines, name));
}

/**
 * Compiles the directives into a TypeScript function from options to WGSL. Expressions are therefore checked by
 * `tsc`, and nothing is parsed or evaluated from text at run time. The WGSL has the markers that
 * src/runtime/line-markers.ts describes, with file names relative to `rootDirectory`. Included files become functions in
 * `shared` where possible.
 */
export function compileTemplate(lines: SourceLine[], rootDirectory: string, shared: SharedCode): string {
  const options = listDeclaredOptions(lines.map(({ text }) => text));
  const statements = splitByFile(lines).map((section) => {
    const body = compileLines(section, rootDirectory);
    const isIncluded = section[0]?.file !== lines.at(-1)?.file;
    if (!body || !isIncluded || !isSelfContained(section, lines)) return body;
    const used = options.filter(({ name }) =>
      usesName(
        section.filter(({ text }) => !text.startsWith('#option')),
        name,
      ),
    );
    const parameters = used.map(({ name, type }) => `${name}: ${type}`).join(', ');
    return `wgsl += ${shared.declareConstant(generateFunction(parameters, body))}(${used.map(({ name }) => name).join(', ')});`;
  });
  return generateFunction(`{ ${options.map(({ name }) => name).join(', ')} }`, statements.join('\n'));
}
