// Despeckles one image in Node: node examples/despeckle.js [IN] [OUT.png]
import { fileURLToPath } from 'node:url';
import { despeckleImage, openDevice, readImage, writeImage } from 'speckless/node';

const [input = fileURLToPath(new URL('sample.png', import.meta.url)), output = 'out/despeckled.png'] =
  process.argv.slice(2);

const device = await openDevice();
const clean = await despeckleImage(device, await readImage(input));
await writeImage(output, clean);
console.log(`Wrote ${output}`);
