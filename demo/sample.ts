// The scan that the page opens on. Its input and result are the two `img` elements that are visible before any script
// runs, so it needs neither a GPU nor another request. `npm run demo:sample` regenerates the result.
import { CANVAS_INFO, readPixels } from './canvas.ts';
import { getElement } from './dom.ts';
import { storeFrame, storeStack } from './frames.ts';
import { Scan, type Settings } from './scan.ts';

export const DEFAULT_SETTINGS: Settings = { modality: 'ultrasound', method: 'network', mask: 'auto' };

async function readGreyImage(id: string) {
  const image = getElement<HTMLImageElement>(id);
  await image.decode();
  const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight);
  canvas.getContext('2d', { willReadFrequently: true })?.drawImage(image, 0, 0);
  return { width: canvas.width, height: canvas.height, samples: readPixels(canvas, 1) };
}

export async function loadSampleScan(): Promise<Scan> {
  const [{ samples, ...size }, output] = [await readGreyImage('sample-input'), await readGreyImage('sample-output')];
  const stack = await storeStack({
    format: 'png',
    info: { ...CANVAS_INFO, ...size, channels: 1, frames: 1 },
    async *frames() {
      yield samples;
    },
  });
  const outputFrame = { readOutput: storeFrame(output.samples), scale: stack.previewScale };
  return new Scan('simulated-neck.png', stack, DEFAULT_SETTINGS, [outputFrame]);
}
