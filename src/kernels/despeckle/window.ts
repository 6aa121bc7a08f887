import { MAX_WEIGHT_RATIO } from '../../data/envelope.ts';
import { type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type ShaderParams } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';
import { type BoundRows, countWriteInvocations } from '../surface.ts';

const THREADS = 64;
const GAP_ROWS = 16;

/** The fields are explained in shaders/despeckle/include/frame.wgsl. */
export type FrameWindow = Omit<ShaderParams<typeof shaders.unpackWindow>, `${string}Rows`>;

/** The frame rows that a window is read from and written to. */
export interface FrameRows {
  source: BoundRows;
  /** `source` holds `count` more frames, each `rowOffset` rows after the one before. */
  neighbours?: { count: number; rowOffset: number };
  mask?: BoundRows;
  destination: BoundRows;
  /** One `Levels` struct. */
  levels: Region;
}

function describeBindings(placement: FrameWindow, { source, neighbours, mask, destination }: FrameRows) {
  const MASK = mask && (mask.texture ? ('texture' as const) : ('buffer' as const));
  return {
    options: { SOURCE: source.option, MASK, THREADS },
    params: {
      ...placement,
      sourceRows: source.rows,
      neighbourRows: neighbours?.rowOffset ?? 0,
      maskRows: (mask ?? source).rows,
      destinationRows: destination.rows,
    },
    buffers: { source: source.region, mask: mask?.region },
    textures: { sourceTexture: source.texture, maskTexture: mask?.texture },
  };
}

export function readWindow(placement: FrameWindow, frame: FrameRows, window: Region): Dispatch[] {
  const [width, height] = placement.windowSize;
  const bindings = describeBindings(placement, frame);
  const createUnpackDispatch = (gaps?: Region) =>
    createDispatch(shaders.unpackWindow, {
      ...bindings,
      options: { ...bindings.options, HOLES: gaps !== undefined, NEIGHBOURS: frame.neighbours?.count ?? 0 },
      buffers: { ...bindings.buffers, levels: frame.levels, window, gaps },
      workgroups: [ceilDiv(width, THREADS), height],
    });
  const { type, textureFormat } = frame.source.option;
  if (!frame.mask && (type !== 'f32' || textureFormat?.endsWith('unorm'))) return [createUnpackDispatch()];

  const gapsWidth = width + 2 * placement.fillPx;
  const gaps = scratch(4 * gapsWidth * height);
  const workgroups = [ceilDiv(gapsWidth, THREADS), ceilDiv(height, GAP_ROWS)] as const;
  const options = { ...bindings.options, ROWS: GAP_ROWS };
  return [
    createDispatch(shaders.measureGaps, { ...bindings, options, buffers: { ...bindings.buffers, gaps }, workgroups }),
    createUnpackDispatch(gaps),
  ];
}

export function writeWindow(placement: FrameWindow, frame: FrameRows, window: Region): Dispatch {
  const { coreStart, coreEnd } = placement;
  const { destination, levels } = frame;
  const { options, params, buffers, textures } = describeBindings(placement, frame);
  return createDispatch(shaders.packWindow, {
    options: { ...options, DESTINATION: destination.option },
    params,
    buffers: { ...buffers, levels, window, destination: destination.region },
    textures: { ...textures, destinationTexture: destination.texture },
    workgroups: [
      ceilDiv(countWriteInvocations(destination, coreEnd[0] - coreStart[0]), THREADS),
      coreEnd[1] - coreStart[1],
    ],
  });
}

/** Writes a window's samples before and after filtering to `pairs`, at every `stride`-th row and column of the frame. */
export function sampleEnvelope(
  placement: FrameWindow,
  frame: FrameRows,
  window: Region,
  pairs: Region,
  stride: number,
): Dispatch {
  const { options, params, buffers, textures } = describeBindings(placement, frame);
  const [width, height] = placement.windowSize;
  return createDispatch(shaders.sampleEnvelope, {
    options: { ...options, STRIDE: stride },
    params,
    buffers: { ...buffers, levels: frame.levels, window, pairs },
    textures,
    workgroups: [ceilDiv(width, stride * THREADS), ceilDiv(height, stride)],
  });
}

/** Sets the envelope gain in `levels` from the `count` pairs that `sampleEnvelope` wrote. */
export const measureEnvelopeGain = (pairs: Region, count: number, levels: Region): Dispatch =>
  createDispatch(shaders.measureEnvelopeGain, {
    options: { THREADS: 128 },
    params: { count, maxWeightRatio: MAX_WEIGHT_RATIO },
    buffers: { pairs, levels },
    workgroups: [1],
  });
