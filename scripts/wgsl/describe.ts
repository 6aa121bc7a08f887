import { basename } from 'node:path';
import { type TypeInfo, WgslReflect } from 'wgsl_reflect/wgsl_reflect.module.js';
import { listStageFiles, spliceIncludes } from '../shaders/template.ts';
import type { ExportedKernel } from './exported-kernels.ts';

const stageFiles = listStageFiles('shaders');

/** `summary` is the shader's leading comment. `about` maps each binding name and `Struct.member` to its comment. */
function extractComments(shaderName: string): { summary: string; about: Map<string, string> } {
  const file = stageFiles.find((stageFile) => basename(stageFile) === `${shaderName}.wgsl`) as string;
  const about = new Map<string, string>();
  let [pending, struct, summary] = [[] as string[], '', undefined as string | undefined];
  for (const line of spliceIncludes(file)) {
    if (line.startsWith('//')) {
      pending.push(line.slice(2).trim());
      continue;
    }
    summary ??= pending.join(' ');
    struct = /^struct (\w+)/.exec(line)?.[1] ?? (line === '}' ? '' : struct);
    const name = /(\w+): /.exec(line)?.[1];
    if (name && pending.length > 0 && (struct || line.startsWith('@group'))) {
      about.set(struct ? `${struct}.${name}` : name, pending.join(' '));
    }
    pending = [];
  }
  return { summary: summary ?? '', about };
}

function indentWgsl(wgsl: string): string {
  let depth = 0;
  const lines = wgsl
    .trimEnd()
    .split('\n')
    .map((line) => {
      if (line.startsWith('}')) depth--;
      const text = '  '.repeat(depth) + line;
      if (line.endsWith('{')) depth++;
      return depth === 0 && line === '}' ? `${text}\n` : text;
    });
  return `${lines.join('\n').trimEnd()}\n`;
}

const formatTypeName = (type: TypeInfo): string =>
  type.format ? `${type.name}<${formatTypeName(type.format)}${type.count ? `, ${type.count}` : ''}>` : type.name;

function listNestedStructs(type: TypeInfo): TypeInfo[] {
  if (type.members) return [type, ...type.members.flatMap((member) => listNestedStructs(member.type))];
  return type.format ? listNestedStructs(type.format) : [];
}

/** A kernel's plain WGSL, and a description of its interface that is reflected from the same text. */
export function describeKernel({ name, usage, workgroups, example }: ExportedKernel) {
  const { summary, about } = extractComments(example.name);
  const code = indentWgsl(example.source());
  const { uniforms, storage, textures, entry } = new WgslReflect(code);
  const variables = [...uniforms, ...storage, ...textures].sort((a, b) => a.binding - b.binding);
  const sizes = [entry.compute[0]?.attributes.find((attribute) => attribute.name === 'workgroup_size')?.value].flat();
  const bindings = variables.map((variable) => {
    const { binding, type, access } = variable;
    const isTexture = type.name.startsWith('texture');
    return {
      binding,
      name: variable.name,
      kind: uniforms.includes(variable) ? 'uniform' : isTexture ? 'storage-texture' : 'storage',
      access: access || 'read',
      type: formatTypeName(type),
      about: uniforms.includes(variable) ? undefined : about.get(variable.name),
    };
  });
  const structs = variables
    .flatMap(({ type }) => listNestedStructs(type))
    .map((struct) => {
      const members = (struct.members ?? []).map(({ name, offset, type }) => ({
        name,
        offset,
        type: formatTypeName(type),
        about: about.get(`${struct.name}.${name}`),
      }));
      return [struct.name, { size: struct.size, members }] as const;
    });
  return {
    wgsl: `// ${name}, built from Speckless's ${example.name}.wgsl. README.md and manifest.json describe its use.\n\n${code}`,
    description: {
      name,
      file: `${name}.wgsl`,
      summary,
      options: JSON.parse(example.variantKey.slice(example.name.length)) as Record<string, unknown>,
      usage,
      entryPoint: entry.compute[0]?.name,
      workgroupSize: [0, 1, 2].map((axis) => Number(sizes[axis] ?? 1)),
      workgroups,
      bindings,
      structs: Object.fromEntries(structs),
    },
  };
}

export type KernelDescription = ReturnType<typeof describeKernel>['description'];
