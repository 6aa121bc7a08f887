import type { RayleighImage } from '../kernels/shaders.generated.ts';
import type { Random } from '../util/random.ts';

/** Draws an image's Rayleigh scale and base level. Half of the images have a base level, of up to 255 - 4 sigma. */
export function drawRayleighImage(random: Random, [minSigma, maxSigma]: readonly [number, number]): RayleighImage {
  const sigma = random.uniform(minSigma, maxSigma);
  const base = random.bernoulli(0.5) ? 0 : random.uniform(0, Math.max(0, 255 - 4 * sigma));
  return { key: [random.bits(), random.bits()], sigma, base };
}
