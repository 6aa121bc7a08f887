// Rewrites the references of `speckless info --check`. Run it after changing what a kernel computes, on an adapter
// where `npm test` passes: node scripts/record-references.ts && npm run format
import { writeFileSync } from 'node:fs';
import { CHECK_CASES } from '../src/jobs/self-check/cases.ts';
import { computeFingerprint } from '../src/jobs/self-check/run.ts';
import { choosePath } from '../src/kernels/nn/backend.ts';
import { openDevice } from '../src/node/device.ts';

const device = await openDevice();
const lines: string[] = [];
for (const { name, run } of CHECK_CASES) {
  const fingerprint = computeFingerprint(await run(device, choosePath(device, 'portable')));
  lines.push(`  "${name}": [${fingerprint.map((value) => Number(value.toPrecision(6))).join(', ')}]`);
}
writeFileSync('src/jobs/self-check/references.json', `{\n${lines.join(',\n')}\n}\n`);
process.exit();
