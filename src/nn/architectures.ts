import { defineNetwork } from './builder.ts';
import type { Network } from './network.ts';

/** The U-Net of the Speckle2Speckle authors' release, which shares weights between its scales. */
const createPaperNetwork = () =>
  defineNetwork('paper', (builder) => {
    const addConv = (weights: string, input: string, channels: number) => builder.addConv(input, channels, { weights });
    const addUpConv = (weights: string, input: string, channels: number) =>
      builder.addTransposedConv(input, channels, { weights, activation: 'none' });
    const image = builder.addInput();

    let features = builder.addMaxPool(addConv('in2', addConv('in1', image, 48), 48));
    const skips: string[] = [];
    for (let level = 0; level < 4; level++) {
      skips.unshift(features);
      features = builder.addMaxPool(addConv('down', features, 48));
    }
    features = addUpConv('bottomUp', addConv('bottom', features, 48), 48);
    for (const [index, skip] of skips.entries()) {
      const block = index === 0 ? 'deep' : 'shared';
      features = addConv(`${block}2`, addConv(`${block}1`, builder.addConcat(features, skip), 96), 96);
      features = addUpConv(`${block}Up`, features, 96);
    }
    features = addConv('head2', addConv('head1', builder.addConcat(features, image), 64), 32);
    builder.addOutput(builder.addConv(features, 1, { weights: 'head3', slope: 0.1 }));
  });

interface HalfSizeShape {
  /** The channels of each level, from the finest. */
  widths: readonly [number, ...number[]];
  /** Levels whose encoder has two convolutions. */
  doubledLevels?: readonly number[];
  frames?: 5;
}

/** A narrow U-Net that starts at half resolution, at a small fraction of the paper network's arithmetic. */
export const createHalfSizeNetwork = (name: string, { widths, doubledLevels = [], frames }: HalfSizeShape): Network =>
  defineNetwork(name, (builder) => {
    const addConv = (weights: string, input: string, channels: number, activation?: 'none') =>
      builder.addConv(input, channels, { weights, activation });
    let features = addConv('stem', builder.addInput({ factor: 2, gain: 4, offset: -2, frames }), widths[0]);
    const skips = widths.map((width, level) => {
      features = addConv(`down${level}`, level === 0 ? features : builder.addAveragePool(features), width);
      if (doubledLevels.includes(level)) features = addConv(`second${level}`, features, width);
      return { level, width, skip: features };
    });
    features = addConv('bottom', features, widths.at(-1) as number);
    for (const { level, width, skip } of skips.slice(0, -1).reverse()) {
      const upsampled = builder.addUpsample(addConv(`narrow${level}`, features, width, 'none'));
      features = addConv(`up${level}`, builder.addSum(upsampled, skip), width);
    }
    builder.addOutput(addConv('head', features, 4, 'none'), { factor: 2, gain: 0.25, offset: 0.5 });
  });

/** Each is built when it is read, because validating them all would delay the start of every command by 15 ms. */
export const NETWORKS = {
  get compact() {
    return createHalfSizeNetwork('compact', { widths: [16, 32, 48, 64] });
  },
  get wide() {
    return createHalfSizeNetwork('wide', { widths: [32, 48, 64, 64] });
  },
  get deep() {
    return createHalfSizeNetwork('deep', { widths: [32, 48, 64, 64, 64], doubledLevels: [1, 3], frames: 5 });
  },
  get slim() {
    return createHalfSizeNetwork('slim', { widths: [16, 32, 48, 64], doubledLevels: [2], frames: 5 });
  },
  get paper() {
    return createPaperNetwork();
  },
};

export function getNetworkByName(name: string): Network {
  if (Object.hasOwn(NETWORKS, name)) return NETWORKS[name as keyof typeof NETWORKS];
  throw new Error(`network must be one of ${Object.keys(NETWORKS).join(', ')}, not ${name}`);
}
