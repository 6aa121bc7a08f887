import { CELL_CLASSES, INPUT_CHANNEL_COUNT } from '../../src/mask/cells.ts';
import { defineNetwork } from '../../src/nn/builder.ts';

/**
 * A U-Net over cells, of 1,440 multiply-adds a pixel. Its convolutions are of the kinds that the default despeckler has,
 * so they need no other shaders.
 */
export const MASK_NETWORK = defineNetwork('mask', (builder) => {
  const addConv = (weights: string, input: string, channels: number) =>
    builder.addConv(input, channels, { weights, slope: 0.1 });
  const addDecoder = (weights: string, coarse: string, skip: string, channels: number) =>
    addConv(weights, builder.addSum(builder.addUpsample(coarse), skip), channels);

  const stem = addConv('stem', builder.addInput({ channels: INPUT_CHANNEL_COUNT, gain: 1 / 64, offset: -1 }), 16);
  const down1 = addConv('down1', builder.addMaxPool(stem), 32);
  const down2 = addConv('down2', builder.addMaxPool(down1), 32);
  const bottom = addConv('bottom', addConv('down3', builder.addMaxPool(down2), 32), 32);
  const up1 = addDecoder('up1', addDecoder('up2', bottom, down2, 32), down1, 16);
  const classCount = Object.keys(CELL_CLASSES).length;
  builder.addOutput(
    builder.addConv(addDecoder('up0', up1, stem, 8), classCount, { weights: 'head', activation: 'none' }),
  );
});
