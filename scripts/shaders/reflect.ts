import { type TypeInfo, WgslReflect } from 'wgsl_reflect/wgsl_reflect.module.js';
import type { Binding } from '../../src/runtime/shader.ts';
import type { Layout } from '../../src/runtime/struct.ts';

export interface ReflectedType {
  name: string;
  sizeBytes: number;
  layout: Layout;
  /** The TypeScript type of a value that fits the layout. */
  valueType: string;
}

export const convertToCamelCase = (name: string) => name.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());

const SCALARS = { f: 'f32', u: 'u32', i: 'i32' } as const;

function reflectType(type: TypeInfo): ReflectedType {
  const common = { name: type.name, sizeBytes: type.size };
  if (type.members) {
    const members = type.members.map((member) => ({
      ...reflectType(member.type),
      name: convertToCamelCase(member.name),
      offsetBytes: member.offset,
    }));
    return {
      ...common,
      layout: { members: members.map(({ name, offsetBytes, layout }) => ({ name, offsetBytes, layout })) },
      valueType: `{ ${members.map((member) => `${member.name}: ${member.valueType}`).join('; ')} }`,
    };
  }
  if (type.format) {
    const { format, count, stride } = type;
    const element = reflectType(format);
    const layout = { count, strideBytes: stride, element: element.layout };
    return { ...common, layout, valueType: `readonly (${element.valueType})[]` };
  }
  const match = /^(?:vec(\d)([fui])|([fui])32)$/.exec(type.name);
  if (!match) throw new Error(`the host cannot read or write the type ${type.name}`);
  const scalar = SCALARS[(match[2] ?? match[3]) as keyof typeof SCALARS];
  if (!match[1]) return { ...common, layout: scalar, valueType: 'number' };
  const count = Number(match[1]);
  const valueType = `readonly [${Array(count).fill('number').join(', ')}]`;
  return { ...common, layout: { count, strideBytes: 4, element: scalar }, valueType };
}

/**
 * The bindings and structs of every variant of a shader. Only declarations are parsed: the parser rejects function
 * bodies that use subgroup matrices.
 */
export function reflectShader(lines: string[]): { bindings: Binding[]; structs: ReflectedType[] } {
  const declarations = lines.join('\n').match(/^struct \w+ \{[^}]*\}|^@group.*;$/gm) ?? [];
  // A binding's element type or texel format may depend on an option, and does not matter here.
  const plain = declarations
    .join('\n')
    .replace(/\$\{.*?\}(?=, write>)/g, 'r32float')
    .replace(/\$\{.*?\}/g, 'f32');
  const { storage, textures, structs } = new WgslReflect(plain);
  return {
    bindings: [...storage, ...textures].map(({ name, binding, access }) => ({
      name: convertToCamelCase(name),
      index: binding,
      writable: access === 'read_write' || access === 'write',
    })),
    structs: structs.map(reflectType),
  };
}
