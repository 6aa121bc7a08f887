import { basename } from 'node:path';
import type { Layout } from '../../src/runtime/struct.ts';
import { convertToCamelCase, type ReflectedType, reflectShader } from './reflect.ts';
import { SharedCode } from './shared-code.ts';
import { compileTemplate, listDeclaredOptions, listStageFiles, readCodeLines } from './template.ts';

/** Calls are shorter than object literals. The annotation lets a bundler drop the shaders that it does not use. */
const generateCall = (name: string, ...parameters: unknown[]) => `/* @__PURE__ */ ${name}(${parameters.join(', ')})`;

const CONSTRUCTORS = `const createBinding = <Name extends string>(name: Name, index: number, writable: boolean) => ({ name, index, writable });
const createMember = (name: string, offsetBytes: number, layout: Layout) => ({ name, offsetBytes, layout });`;

function generateLayout(layout: Layout, shared: SharedCode): string {
  if (typeof layout === 'string') return `'${layout}'`;
  if ('element' in layout) return shared.declareConstant(`${JSON.stringify(layout)} satisfies Layout`);
  const members = layout.members.map((member) =>
    generateCall('createMember', `'${member.name}'`, member.offsetBytes, generateLayout(member.layout, shared)),
  );
  return shared.declareConstant(`{ members: [${members.join(', ')}] }`);
}

const generateStruct = ({ sizeBytes, layout }: ReflectedType, shared: SharedCode) =>
  `{ sizeBytes: ${sizeBytes}, layout: ${generateLayout(layout, shared)} }`;

function generateStructDeclarations(struct: ReflectedType, shared: SharedCode): string {
  const { name, valueType } = struct;
  return `export type ${name} = ${valueType};
export const ${name}: Struct<${name}> = ${generateStruct(struct, shared)};`;
}

function generateShaderDeclarations(file: string, rootDirectory: string, shared: SharedCode): string[] {
  const sourceLines = readCodeLines(file);
  const lines = sourceLines.map(({ text }) => text);
  const { bindings, structs } = reflectShader(lines);
  const params = structs.find((struct) => struct.name === 'Params');
  if (!params) throw new Error('the struct Params is missing');
  const name = basename(file, '.wgsl');
  const options = listDeclaredOptions(lines).map((option) => `${option.name}: ${option.type}`);
  const buffers = bindings.map((binding) => `'${binding.name}'`).join(' | ');
  const bindingCalls = bindings.map((binding) =>
    generateCall('createBinding', `'${binding.name}'`, binding.index, binding.writable),
  );
  const shader = `export const ${convertToCamelCase(name)}: Shader<{ ${options.join('; ')} }, ${params.valueType}, ${buffers}> = {
name: '${name}',
bindings: [${bindingCalls.join(', ')}],
params: ${generateStruct(params, shared)},
source: ${compileTemplate(sourceLines, rootDirectory, shared)},
};`;
  return [
    shader,
    ...structs.filter((struct) => struct !== params).map((struct) => generateStructDeclarations(struct, shared)),
  ];
}

/** One TypeScript module with a typed `Shader` for each stage under `directory`, and the structs they share. */
export function generateShaderModule(directory: string): string {
  const shared = new SharedCode();
  const declarations = listStageFiles(directory).flatMap((file) => {
    try {
      return generateShaderDeclarations(file, directory, shared);
    } catch (cause) {
      throw new Error(`cannot build the shader ${file}`, { cause });
    }
  });
  return [
    '// Generated from shaders/ by `npm run build`.',
    "import type { Shader } from '../runtime/shader.ts';",
    "import type { Layout, Struct } from '../runtime/struct.ts';",
    CONSTRUCTORS,
    ...shared.listDeclarations(),
    ...new Set(declarations),
  ].join('\n');
}
