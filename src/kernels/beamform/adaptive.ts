import type { Region } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type ShaderParams } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';
import { DELAYED_ELEMENTS, type DelayModel } from './beamform.ts';

const THREADS = 64;

/** The parameters and buffers of shaders/beamform/include/aperture.wgsl. */
export interface ApertureTile {
  params: ShaderParams<typeof shaders.minimumVariance>;
  buffers: Record<'values' | 'delayed' | 'apertures', Region>;
}

const describeTile = <Options>(tile: ApertureTile, options: Options) => ({
  ...tile,
  options: { ...options, THREADS },
  workgroups: [ceilDiv(tile.params.rows, THREADS), tile.params.columns] as const,
});

/** The options of shaders/beamform/include/running_sums.wgsl. */
export interface RunningSums {
  METHOD: 'dmas' | 'bdmas' | 'gcf';
  BINS: number;
}

export const reduceDelayed = (tile: ApertureTile, sums: RunningSums): Dispatch =>
  createDispatch(shaders.reduceDelayed, describeTile(tile, sums));

/** The model's chunk must hold all transmits. */
export const delayAndReduce = (
  model: DelayModel,
  sums: RunningSums,
  buffers: Record<'values' | 'apertures', Region>,
): Dispatch =>
  createDispatch(shaders.delayAndReduce, {
    options: {
      ...model.options,
      ...sums,
      BEAMS: model.buffers.beams !== undefined,
      ELEMENTS: DELAYED_ELEMENTS,
      THREADS,
    },
    params: { ...model.params, firstElement: 0 },
    buffers: { ...model.buffers, ...buffers },
    workgroups: [ceilDiv(model.params.rows, THREADS), model.params.columns],
  });

/** `LENGTH` is the largest subarray's element count. */
export const minimumVariance = (tile: ApertureTile, LENGTH: number): Dispatch =>
  createDispatch(shaders.minimumVariance, describeTile(tile, { LENGTH }));

export const shortLagCoherence = (tile: ApertureTile): Dispatch =>
  createDispatch(shaders.shortLagCoherence, describeTile(tile, {}));
