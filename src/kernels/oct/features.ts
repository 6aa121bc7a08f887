import { type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type ShaderParams } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import type { BatchSize, Images } from '../images.ts';
import * as shaders from '../shaders.generated.ts';

export const TILE_PX = 32;
export const FEATURE_COUNT = 16;
const THREADS = 32;

/** Returns the number of complete tiles as [columns, rows]. */
export const computeTileGrid = ({ width, height }: Omit<BatchSize, 'images'>) =>
  [Math.floor(width / TILE_PX), Math.floor(height / TILE_PX)] as const;

export const countTiles = (size: BatchSize) => size.images * computeTileGrid(size)[0] * computeTileGrid(size)[1];

/** `imageParams` holds one `RayleighImage` per image. */
export function generateRayleighImages(imageParams: Region, { width, height, images, region }: Images): Dispatch {
  const pixels = width * height;
  return createDispatch(shaders.rayleighImages, {
    options: { THREADS: 256 },
    params: { pixels },
    buffers: { drawn: imageParams, images: region },
    workgroups: [ceilDiv(pixels, 4 * 256), images],
  });
}

interface FeatureArguments {
  frames: Images;
  selectedFraction: number;
  /** Receives one u32 per tile: 1 if the tile is selected. */
  selected: Region;
  /** Receives FEATURE_COUNT values per frame. */
  averages: Region;
}

/** Describes the dispatches that select each frame's most homogeneous tiles and average their features. */
export function computeNoiseFeatures({ frames, selectedFraction, selected, averages }: FeatureArguments): Dispatch[] {
  const tiles = computeTileGrid(frames);
  const params = { size: [frames.width, frames.height] as const, tiles, selectedFraction };
  const [scores, features] = [scratch(4 * countTiles(frames)), scratch(4 * FEATURE_COUNT * countTiles(frames))];
  const tileWorkgroups = [...tiles, frames.images] as const;
  const common = { options: { THREADS }, params };
  return [
    createDispatch(shaders.scoreTiles, {
      options: { THREADS: 16 },
      params,
      buffers: { scores, frames: frames.region },
      workgroups: tileWorkgroups,
    }),
    createDispatch(shaders.selectTiles, { ...common, buffers: { selected, scores }, workgroups: [frames.images] }),
    createDispatch(shaders.tileFeatures, {
      ...common,
      buffers: { features, selected, frames: frames.region },
      workgroups: tileWorkgroups,
    }),
    createDispatch(shaders.averageFeatures, {
      ...common,
      buffers: { averages, features, selected },
      workgroups: [4, frames.images],
    }),
  ];
}

export const selectSigma = (
  params: ShaderParams<typeof shaders.selectSigma>,
  buffers: Record<'levels' | 'features' | 'members' | 'combined', Region>,
): Dispatch =>
  createDispatch(shaders.selectSigma, {
    options: { THREADS },
    params,
    buffers,
    workgroups: [ceilDiv(params.frames, THREADS)],
  });
