// Cheaper settings for the demo's test build, because the real ones take seconds a frame on Chromium's software adapter.
// This module replaces demo/scene.ts, with the same geometry and far fewer scatterers, lines and pixels.
import * as scene from '../demo/scene.ts';

export { applyCyst } from '../demo/scene.ts';

export const WHITE_ENVELOPE = scene.WHITE_ENVELOPE / 20;

export const IMAGING = { ...scene.IMAGING, pixelMm: 0.35 };

export function createSetup(focusMm) {
  const setup = scene.createSetup(focusMm);
  Object.assign(setup.probe, { elements: 16, pitchMm: 0.9 });
  Object.assign(setup.sequence, { lines: 11, transmitElements: 4 });
  setup.receive.elements = 8;
  setup.phantom.background.densityPerMm3 = 5;
  return { ...setup, imaging: IMAGING };
}

export const CHEAP_METHODS = {
  srad: { name: 'srad', iterations: 5 },
  nlm: { name: 'nlm', searchPx: 5, patchPx: 3 },
  obnlm: { name: 'obnlm', searchPx: 5, patchPx: 3 },
  guided: { name: 'guided', sigma: 20 },
};
