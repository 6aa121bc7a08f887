import { mkdirSync, writeFileSync } from 'node:fs';
import { describeKernel, type KernelDescription } from './describe.ts';
import { EXPORTED_KERNELS } from './exported-kernels.ts';

const MANIFEST_FORMAT_VERSION = 1;

const formatCode = (text: unknown) => `\`${text}\``;
const formatTable = (headings: string[], rows: unknown[][]) =>
  [headings, headings.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => String(cell ?? '').replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');

function formatSection({ name, summary, options, usage, workgroups, bindings, structs }: KernelDescription): string[] {
  const mentionedOptions = Object.entries(options).filter(
    ([key, value]) => summary.includes(key) && typeof value !== 'object',
  );
  return [
    `## ${name}`,
    summary +
      (mentionedOptions.length > 0
        ? ` Here, ${mentionedOptions.map(([key, value]) => `${key} is ${value}`).join(', ')}.`
        : ''),
    usage,
    `Workgroups: ${workgroups.map(formatCode).join(' × ')}.`,
    formatTable(
      ['Binding', 'Name', 'Kind', 'Type', 'About'],
      bindings.map((binding) => [
        binding.binding,
        formatCode(binding.name),
        `${binding.kind}, ${binding.access}`,
        formatCode(binding.type),
        binding.about,
      ]),
    ),
    ...Object.entries(structs).map(([struct, { size, members }]) =>
      formatTable(
        ['Offset', `${formatCode(struct)}, ${size} bytes`, 'Type', 'About'],
        members.map((member) => [member.offset, formatCode(member.name), formatCode(member.type), member.about]),
      ),
    ),
  ];
}

/** Formats the Markdown reference, from the same descriptions as the manifest. */
export function formatReference(
  kernels = EXPORTED_KERNELS.map((kernel) => describeKernel(kernel).description),
): string {
  const introduction = `Generated from the shaders. Each kernel is the entry point \`main\` of \`dist/wgsl/NAME.wgsl\`, uses bind group 0, and
runs within WebGPU's default limits. Workgroup counts are arithmetic on the members of \`Params\`. The page on kernels,
\`docs/kernels.md\`, explains the rest.`;
  return `${['# WGSL reference', introduction, ...kernels.flatMap(formatSection)].join('\n\n')}\n`;
}

export function writePlainWgsl(outputDirectory: string): void {
  mkdirSync(outputDirectory, { recursive: true });
  const kernels = EXPORTED_KERNELS.map(describeKernel).map(({ wgsl, description }) => {
    writeFileSync(`${outputDirectory}/${description.file}`, wgsl);
    return description;
  });
  const manifest = { format: 'speckless-wgsl', formatVersion: MANIFEST_FORMAT_VERSION, kernels };
  writeFileSync(`${outputDirectory}/manifest.json`, `${JSON.stringify(manifest, null, 2)}\n`);
  writeFileSync(`${outputDirectory}/README.md`, formatReference(kernels));
}
