import { getBitDepth, type Image } from '../data/image.ts';
import type { Modality } from '../data/modality.ts';
import type { DespecklerOptions } from '../despeckle/despeckler.ts';
import { runOnImage } from '../despeckle/image.ts';
import { DespecklerPool } from '../despeckle/pool.ts';
import { despeckleWithPool, selectKernels } from '../despeckle/stack.ts';
import type { FrameResult } from '../despeckle/stack-types.ts';
import { type Figure, INPUT, type LossCurve } from '../eval/evaluation.ts';
import { convertToGrey } from '../eval/metrics.ts';

/** A classical filter or a network to evaluate. */
export interface EvaluatedMethod extends Pick<DespecklerOptions, 'method' | 'model'> {
  name: string;
  curve?: LossCurve['points'];
}

export type Panel = Figure['panels'][number];

/** The scale of an image from `normaliseImages`. */
export const getFullScale = ({ data }: Image) =>
  ({ range: [0, 2 ** getBitDepth(data) - 1], intensity: 'log' }) as const;
export const convertFullScaleToGrey = (image: Image) => convertToGrey(image, getFullScale(image).range[1]);

/** Applies `evaluatedMethods` to about `imageCount` images, and keeps their plans from one image to the next. */
export function createMethodRunner(
  device: GPUDevice,
  evaluatedMethods: EvaluatedMethod[],
  imageCount: number,
  modality?: Modality,
) {
  const pools: DespecklerPool[] = [];
  return {
    /** Returns the input, followed by the output of each method. */
    async applyMethods(image: Image): Promise<Panel[]> {
      const outputs: Panel[] = [{ label: INPUT, image: convertFullScaleToGrey(image) }];
      // The mask depends only on the image, so the first method's is reused.
      let mask: Uint8Array | undefined;
      const onFrame = (frame: FrameResult) => {
        mask ??= frame.mask.filtered.data;
      };
      for (const [index, { name, method, model }] of evaluatedMethods.entries()) {
        const filter = { modality, method, model };
        pools[index] ??= new DespecklerPool(device, {
          ...filter,
          kernels: selectKernels(device, imageCount * image.width * image.height, filter),
        });
        const despeckled = await runOnImage(image, (reader, writer) =>
          despeckleWithPool(pools[index] as DespecklerPool, reader, writer, { mask, onFrame, ...getFullScale(image) }),
        );
        outputs.push({ label: name, image: convertFullScaleToGrey(despeckled) });
      }
      return outputs;
    },
    [Symbol.dispose]() {
      for (const pool of pools) pool.destroy();
    },
  };
}
