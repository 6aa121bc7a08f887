import type { Image } from '../../data/image.ts';
import { type Evaluation, type Figure, INPUT, summariseEvaluation } from '../../eval/evaluation.ts';
import { convertToGrey, type Grey } from '../../eval/metrics.ts';
import { formatFixed, html, renderPage, renderTable } from '../../eval/report/html.ts';
import {
  formatMeanAndDeviation,
  renderErrorSection,
  renderImageSection,
  renderInterfaceSection,
  renderLossSection,
} from '../../eval/report/sections.ts';
import type { Recipe } from '../../nn/recipe.ts';
import { clamp, computeSum } from '../../util/math.ts';
import { REFERENCE } from '../evaluate.ts';
import type { Scene } from '../scenes.ts';
import type { ReproductionPlan } from './plan.ts';

export const NETWORK = 'network';
export const WITHOUT_INTERFACE_TERM = 'network, plain MSE';

/** The paper's errors on its simulated images: the mean and deviation of MSE x 1e-3, then of MAD x 1e-2. */
const PUBLISHED_ERRORS: Record<string, readonly [number, number, number, number]> = {
  [INPUT]: [5.87, 1.31, 5.86, 0.87],
  srad: [2.33, 0.86, 3.61, 0.76],
  median: [1.82, 0.25, 3.25, 0.33],
  bilateral: [1.48, 0.2, 2.94, 0.3],
  nlm: [1.27, 0.09, 2.7, 0.13],
  obnlm: [1.48, 0.15, 2.87, 0.2],
  [NETWORK]: [1.2, 0.11, 2.6, 0.2],
};

const getPublishedRatio = (method: string) =>
  (PUBLISHED_ERRORS[method]?.[0] ?? Number.NaN) / (PUBLISHED_ERRORS[INPUT]?.[0] ?? Number.NaN);

/** Returns text that compares the network's MSE with the paper's and with the baselines'. */
export function summariseComparison(evaluation: Evaluation): string {
  const rows = summariseEvaluation(evaluation);
  const networkRatio = rows.find(({ method }) => method === NETWORK)?.mseRatio ?? Number.NaN;
  const betterMethods = rows
    .filter(({ method, mseRatio }) => method in PUBLISHED_ERRORS && mseRatio < networkRatio)
    .map(({ method }) => method);
  const ranking =
    betterMethods.length > 0 ? `It is beaten by ${betterMethods.join(', ')}` : 'It is below every baseline';
  return `The network's MSE is ${formatFixed(networkRatio, 3)} of the input's; the paper's was ${formatFixed(getPublishedRatio(NETWORK), 3)}. ${ranking}.`;
}

function renderComparisonTable(evaluation: Evaluation) {
  const rows = summariseEvaluation(evaluation).map(({ method, mse, mad, mseRatio }) => {
    const [meanMse = Number.NaN, mseDeviation = Number.NaN, meanMad = Number.NaN, madDeviation = Number.NaN] =
      PUBLISHED_ERRORS[method] ?? [];
    const formatPublished = (mean: number, deviation: number) =>
      Number.isNaN(mean) ? '–' : formatMeanAndDeviation({ mean, deviation }, 1);
    return [
      method,
      formatMeanAndDeviation(mse, 1e3),
      formatPublished(meanMse, mseDeviation),
      formatFixed(mseRatio, 3),
      formatFixed(getPublishedRatio(method), 3),
      formatMeanAndDeviation(mad, 1e2),
      formatPublished(meanMad, madDeviation),
    ];
  });
  return renderTable(['Method', 'MSE × 10⁻³', "paper's", 'MSE / input', "paper's", 'MAD × 10⁻²', "paper's"], rows);
}

function listDeviations({ scale, reduced, sets, setup: { phantom } }: ReproductionPlan, recipe: Recipe): string[] {
  const { steps, psfSigmaPx, learningRate } = recipe;
  const counts = `${sets.training.phantoms} training pairs, ${sets.test.phantoms} test phantoms and ${steps} steps, where the paper has 1000, 100 and 200000`;
  return [
    ...(scale === 1 ? [] : [`This run is scaled down to ${counts}.`]),
    ...(recipe.optimizer === 'muon'
      ? [`The optimiser is Muon, at a rate of ${learningRate} that decays to zero; the paper's is Adam at 0.00003.`]
      : []),
    ...(reduced
      ? [
          "At this scale the probe has 64 elements, the image is 19 × 40 mm, and the compact network and its schedule stand in for the paper's.",
        ]
      : []),
    "Echoes come from Speckless's simulator, not Field II. Another simulator shifts every figure, so compare the ratios.",
    `The paper does not give the elements' size, the transducer's band, the phantom's volume or the level that is white. We use 0.27 × 4 mm, 75%, ${phantom.inclusions.count} inclusions in 8 mm of elevation, and the echo of one scatterer of amplitude ${phantom.whiteAmplitude}.`,
    'The envelope comes from a band-pass filter as wide as the pulse, not a Hilbert transform.',
    `The interface loss blurs by our own point spread, σ ${psfSigmaPx.axial} × ${psfSigmaPx.lateral} px; the paper's is 1 × 7.`,
    'Crops come from random phantoms with the pair in random order, not epoch by epoch. The rate is never halved on a plateau, and validation is against one other instance.',
    'Frames are mirrored out to the stride, not padded with their edge pixels. SRAD undoes its contrast stretch, which the published score leaves in.',
    'NLM and OBNLM are written from their formulas; the paper used closed programs.',
    "The paper's real scans are not part of its release. Run evaluate with --regions on your own for its table 7 and figures 6 to 9.",
  ];
}

/**
 * Blends as the paper's figure 1 does: 0.75 x the output, rescaled from [0.1, 0.9] to [0, 1], plus 0.25 x the input.
 */
const blendWithInput = (input: Grey, output: Grey): Grey => ({
  ...input,
  values: input.values.map((value, index) =>
    clamp((0.75 * ((output.values[index] as number) - 0.1)) / 0.8 + 0.25 * value, 0, 1),
  ),
});

function createPaperFigures({ figures: [first] }: Evaluation, { instances, interfaces }: Scene): Figure[] {
  const findPanels = (label: string) => first?.panels.filter((candidate) => candidate.label === label) ?? [];
  const [input, network] = [INPUT, NETWORK].map((label) => findPanels(label)[0]?.image) as [Grey, Grey];
  const interfacePanel = { label: 'interface map', image: convertToGrey(interfaces as Image) };
  return [
    {
      title: 'Two instances, the mean of nine, and the interface map',
      panels: [
        ...findPanels(INPUT),
        { label: 'another instance', image: convertToGrey(instances[1] as Image) },
        ...findPanels(REFERENCE),
        interfacePanel,
      ],
    },
    {
      title: 'Blending',
      panels: [
        ...findPanels(INPUT),
        ...findPanels('obnlm'),
        ...findPanels(NETWORK),
        { label: 'blend', image: blendWithInput(input, network) },
      ],
    },
    ...findPanels(WITHOUT_INTERFACE_TERM).map((plainMsePanel) => ({
      title: 'With and without the interface term',
      panels: [...findPanels(NETWORK), plainMsePanel, ...findPanels(REFERENCE), interfacePanel],
    })),
  ];
}

interface Reproduction {
  plan: ReproductionPlan;
  recipe: Recipe;
  adapter: string;
  stageSeconds: Record<string, number>;
  evaluation: Evaluation;
  firstScene: Scene;
}

export function renderReproductionPage({
  plan,
  recipe,
  adapter,
  stageSeconds,
  evaluation,
  firstScene,
}: Reproduction): string {
  const times = [...Object.entries(stageSeconds), ['total', computeSum(Object.values(stageSeconds))] as const];
  const comparedMethods = [INPUT, 'nlm', NETWORK, WITHOUT_INTERFACE_TERM, REFERENCE];
  return renderPage('Speckle2Speckle, reproduced', [
    html`<p>${summariseComparison(evaluation)}</p><h2>Beside the paper</h2>${renderComparisonTable(evaluation)}
<p>The reference is a mean of nine instances, so even a perfect filter scores 0.100.</p>
<h2>Where this departs from the paper</h2><ul>${listDeviations(plan, recipe).map((text) => html`<li>${text}</li>`)}</ul>
<h2>Time on ${adapter}</h2>${renderTable(
      ['Stage', 'Seconds'],
      times.map(([stage, seconds]) => [stage, formatFixed(seconds, 1)]),
    )}`,
    renderErrorSection(evaluation),
    renderInterfaceSection({
      interfaces: evaluation.interfaces.filter(({ method }) => comparedMethods.includes(method)),
    }),
    renderImageSection({ figures: [...createPaperFigures(evaluation, firstScene), ...evaluation.figures] }),
    renderLossSection(evaluation),
  ]);
}
