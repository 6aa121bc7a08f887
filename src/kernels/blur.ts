import { createDispatch, type Dispatch } from '../runtime/shader.ts';
import { ceilDiv } from '../util/math.ts';
import { type Images, scratchImages } from './images.ts';
import * as shaders from './shaders.generated.ts';

export interface Gaussian {
  sigmaPx: { axial: number; lateral: number };
  /** The filter's radius is floor(sigma x this) pixels. */
  radiusSigmas: number;
}

const THREADS = 64;

/** A separable Gaussian blur with reflecting edges, or its adjoint, which adds to the destination. */
export function blur(source: Images, destination: Images, gaussian: Gaussian, adjoint = false): Dispatch[] {
  const { width, height, images } = source;
  const intermediate = scratchImages(source);
  const describeAxisPass = (
    passSource: Images,
    passDestination: Images,
    axis: readonly [number, number],
    sigmaPx: number,
  ) => {
    const radius = Math.floor(gaussian.radiusSigmas * sigmaPx);
    if (radius >= (axis[0] ? width : height)) {
      throw new RangeError(`a blur of radius ${radius} px does not fit images of ${width} x ${height}`);
    }
    const falloff = -0.5 / sigmaPx ** 2;
    let weightSum = 0;
    for (let distance = -radius; distance <= radius; distance++) weightSum += Math.exp(falloff * distance ** 2);
    return createDispatch(shaders.blur, {
      options: { ADJOINT: adjoint, ACCUMULATE: adjoint && passDestination === destination, THREADS },
      params: { size: [width, height], axis, radius, peak: 1 / weightSum, falloff },
      buffers: { source: passSource.region, destination: passDestination.region },
      workgroups: [ceilDiv(width, THREADS), height, images],
    });
  };
  return [
    describeAxisPass(source, intermediate, [1, 0], gaussian.sigmaPx.lateral),
    describeAxisPass(intermediate, destination, [0, 1], gaussian.sigmaPx.axial),
  ];
}

/** The mean of a square window, as a Gaussian so wide that its weights are constant within `radiusPx`. */
export const boxBlur = (source: Images, destination: Images, radiusPx: number) =>
  blur(source, destination, { sigmaPx: { axial: 2 ** 40, lateral: 2 ** 40 }, radiusSigmas: radiusPx / 2 ** 40 });
