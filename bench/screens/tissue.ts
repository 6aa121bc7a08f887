// Tissue for generated screens, from the speckle model that trains the despeckler.
import { createCanvas } from '@napi-rs/canvas';
import type { Modality } from '../../src/data/modality.ts';
import { renderScenes } from '../../src/sim/speckle/render.ts';
import { type DrawnScene, drawOctScene, drawUltrasoundScene } from '../../src/sim/speckle/scenes.ts';
import { IDENTITY_SCREEN } from '../../src/sim/speckle/screen.ts';
import { clamp, createArray, splitIntoChunks } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import { addBrightEchoes } from './echoes.ts';
import { copyToCanvas } from './layers.ts';

export const SCENE_PX = 256;
const SCENES_PER_BATCH = 8;
const OCT_PROBABILITY = 0.25;
const DARK_STROKE_PROBABILITY = 0.08;

/** `levels` holds `SCENE_PX` x `SCENE_PX` grey levels. */
export interface Tissue {
  modality: Modality;
  levels: Uint8Array;
}

/** Edge enhancement turns the nulls of coarse speckle into dark curves, which resemble the strokes of text. */
const hasDarkStrokes = ({ probe, screen }: DrawnScene) =>
  probe.lookCount === 1 && probe.lateral.radius >= 12 && screen.scannerFilter.enhancement > 0.4;

/** Draws a scene that has speckle, and neither graphics nor a border, because those would have no label. */
function drawBareScene(random: Random, modality: Modality, needsDarkStrokes: boolean): DrawnScene {
  const scene = (modality === 'oct' ? drawOctScene : drawUltrasoundScene)(random, [SCENE_PX, SCENE_PX]);
  if (scene.probe.speckle === 0 || (needsDarkStrokes && !hasDarkStrokes(scene)))
    return drawBareScene(random, modality, needsDarkStrokes);
  const { view, isViewMirrored, graphics, graphicCount } = IDENTITY_SCREEN;
  return { ...scene, screen: { ...scene.screen, view, isViewMirrored, graphics, graphicCount } };
}

export async function renderTissues(device: GPUDevice, seed: number, sceneCount: number): Promise<Tissue[]> {
  const random = new Random(seed);
  const tissues: Tissue[] = [];
  for (const { count } of splitIntoChunks(sceneCount, SCENES_PER_BATCH)) {
    const modalities = createArray(count, (): Modality => (random.bernoulli(OCT_PROBABILITY) ? 'oct' : 'ultrasound'));
    const scenes = modalities.map((modality) =>
      drawBareScene(random, modality, modality === 'ultrasound' && random.bernoulli(DARK_STROKE_PROBABILITY)),
    );
    const { instance } = await renderScenes(device, scenes, [SCENE_PX, SCENE_PX]);
    const levels = new Uint8Array(new Uint8ClampedArray(instance.map((grey) => 255 * grey)).buffer);
    for (const [index, modality] of modalities.entries())
      tissues.push({ modality, levels: levels.slice(index * SCENE_PX ** 2, (index + 1) * SCENE_PX ** 2) });
  }
  return tissues;
}

/** The exponents of red, green and blue: neutral, sepia and blue. */
export const TINTS = { grey: [1, 1, 1], sepia: [0.8, 1, 1.4], blue: [1.25, 1, 0.8] };

/**
 * Returns a tile that repeats without seams, and its mean level. Half of the tiles get more contrast.
 */
export function createTissueTile(random: Random, { levels }: Tissue, tint: number[]) {
  const sorted = levels.filter((_, index) => index % 37 === 0).sort();
  const getQuantile = (fraction: number) => sorted[Math.floor(fraction * (sorted.length - 1))];
  const isStretched = random.bernoulli(0.5);
  const black = isStretched ? getQuantile(random.uniform(0, 0.3) ** 2) : 0;
  const white = isStretched ? Math.max(getQuantile(0.998) * random.uniform(0.95, 1.4), black + 64) : 255;
  const gamma = isStretched ? random.uniform(1, 2.4) : 1;
  const greyMap = createArray(256, (level) => clamp((level - black) / (white - black), 0, 1) ** gamma);
  const greys = new Float32Array(levels).map((level) => greyMap[level]);
  // A reduced scan has sharper echoes than any that the speckle model renders.
  const scale = random.bernoulli(0.3) ? random.uniform(0.3, 1) : 1;
  if (random.bernoulli(0.55)) addBrightEchoes(random, greys, SCENE_PX, scale);

  const colours = createArray(256, (level) => [...tint.map((exponent) => 255 * (level / 255) ** exponent), 255]);
  const palette = new Uint32Array(Uint8ClampedArray.from(colours.flat()).buffer);
  const finalLevels = new Uint32Array(new Uint8ClampedArray(greys.map((grey) => 255 * grey)));
  const data = new Uint8Array(finalLevels.map((level) => palette[level]).buffer);
  const scene = copyToCanvas({ width: SCENE_PX, height: SCENE_PX, data });
  const sidePx = Math.round(SCENE_PX * scale);
  const tile = createCanvas(2 * sidePx, 2 * sidePx);
  const context = tile.getContext('2d');
  for (const xSign of [-1, 1]) {
    for (const ySign of [-1, 1]) {
      context.setTransform(xSign, 0, 0, ySign, sidePx, sidePx);
      context.drawImage(scene, 0, 0, sidePx, sidePx);
    }
  }
  return { tile, meanLevel: finalLevels.reduce((sum, level) => sum + level, 0) / finalLevels.length };
}
