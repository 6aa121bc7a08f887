import type { MarkedRegion } from '../formats/regions.ts';
import type { Faithfulness } from './faithfulness.ts';
import { computeMeanAndDeviation, type Grey, type Scores } from './metrics.ts';
import type { RegionScores } from './regions.ts';
import type { InterfaceProfiles } from './widths.ts';

export const INPUT = 'input';

/** Versions of one image that the report shows side by side. */
export interface Figure {
  title: string;
  panels: { label: string; image: Grey }[];
  regions?: Omit<MarkedRegion, 'file' | 'role'>[];
}

export interface LossCurve {
  method: string;
  points: { step: number; loss: number; validationLoss?: number }[];
}

/** The results of an evaluation. `methods` starts with the unfiltered input. */
export interface Evaluation {
  methods: string[];
  /** Each image's scores against the mean of its other instances. */
  images: ({ file: string; method: string } & Scores)[];
  regions: ({ file: string; region: string; method: string } & RegionScores)[];
  histograms: { file: string; region: string; method: string; fractions: number[] }[];
  interfaces: ({ method: string } & ReturnType<InterfaceProfiles['getResult']>)[];
  /** Scores on the targets that the input directory lists, and on the built-in test phantoms. */
  faithfulness: ({ images: string; method: string } & Faithfulness)[];
  /** Structure that each method adds, on the first scenes and on each test phantom. See `createInventionScorer`. */
  invention: { images: string; method: string; invention: number }[];
  figures: Figure[];
  curves: LossCurve[];
  /** The methods that are networks. */
  models: { method: string; network: string; parameterCount: number; macsPerPixel: number }[];
}

/** Each method's mean and deviation across images, and its errors as ratios to the input's. */
export function summariseEvaluation({ methods, images }: Pick<Evaluation, 'methods' | 'images'>) {
  const computeStatistics = (method: string, key: keyof Scores) =>
    computeMeanAndDeviation(images.filter((row) => row.method === method).map((row) => row[key]));
  return (images.length > 0 ? methods : []).map((method) => ({
    method,
    mse: computeStatistics(method, 'mse'),
    mad: computeStatistics(method, 'mad'),
    psnrDb: computeStatistics(method, 'psnrDb'),
    ssim: computeStatistics(method, 'ssim'),
    mseRatio: computeStatistics(method, 'mse').mean / computeStatistics(INPUT, 'mse').mean,
    madRatio: computeStatistics(method, 'mad').mean / computeStatistics(INPUT, 'mad').mean,
  }));
}
