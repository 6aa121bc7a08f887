// Regenerates docs/api from the types, and docs/kernels-wgsl.md from the shaders.
import { writeFileSync } from 'node:fs';
import { Application, Converter } from 'typedoc';
import { formatReference } from './wgsl/write.ts';

writeFileSync('docs/kernels-wgsl.md', formatReference());

const typedoc = await Application.bootstrapWithPlugins();
// TypeDoc has only a placeholder for a parameter that is destructured.
typedoc.converter.on(Converter.EVENT_CREATE_PARAMETER, (_, parameter) => {
  if (parameter.name === '__namedParameters') parameter.name = 'options';
});
const project = await typedoc.convert();
if (!project) throw new Error('TypeDoc could not convert the project; run npm run check to see the type errors');
await typedoc.generateOutputs(project);
