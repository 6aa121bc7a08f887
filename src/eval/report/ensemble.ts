import * as Plot from '@observablehq/plot';
import { computeMean } from '../../util/math.ts';
import { formatFixed, formatPercent, html, renderPage, renderTable } from './html.ts';
import { renderPlot } from './plots.ts';

/** One training run's mean squared errors of sigma on its test images, in grey levels squared. */
export interface EnsembleRun {
  members: number[];
  mean: number;
  combiner: number;
  closedForm: number;
}

const ESTIMATORS: Record<string, (run: EnsembleRun) => number> = {
  'one member': ({ members }) => computeMean(members),
  'mean of three': ({ mean }) => mean,
  '3:3:1 combiner': ({ combiner }) => combiner,
  'closed form': ({ closedForm }) => closedForm,
};

export function summariseRuns(runs: EnsembleRun[]) {
  const memberMse = computeMean(runs.flatMap(({ members }) => members));
  const estimators = Object.entries(ESTIMATORS).map(([name, getMse]) => {
    const mse = computeMean(runs.map(getMse));
    const runReductions = runs.map((run) => 1 - getMse(run) / computeMean(run.members));
    return {
      name,
      mse,
      reduction: 1 - mse / memberMse,
      least: Math.min(...runReductions),
      most: Math.max(...runReductions),
    };
  });
  const [, mean, combiner, closedForm] = estimators.map(({ reduction }) =>
    reduction >= 0 ? `${formatPercent(reduction)} below` : `${formatPercent(-reduction)} above`,
  );
  const verdict =
    `Over ${runs.length} runs, the MSE of the members' mean is ${mean} one member's, and the 3:3:1 combiner's is ` +
    `${combiner}; the paper reports 33% below. The closed form, which needs no network, is ${closedForm}.`;
  return { verdict, estimators };
}

function createPlots(runs: EnsembleRun[]) {
  const points = runs.flatMap((run, index) =>
    Object.entries(ESTIMATORS).map(([estimator, getMse]) => ({
      run: index + 1,
      estimator,
      mse: getMse(run),
      member: computeMean(run.members),
    })),
  );
  const color = { legend: true, domain: Object.keys(ESTIMATORS) };
  const maxMse = 1.05 * Math.max(...points.map(({ mse }) => mse));
  const combined = points.filter(({ estimator }) => estimator !== 'one member' && estimator !== 'closed form');
  const createSlopeLine = (ratio: number, strokeDasharray?: string) =>
    Plot.line([0, maxMse], { x: (x) => x, y: (x) => ratio * x, stroke: 'grey', strokeDasharray });
  return [
    renderPlot({
      color,
      x: { label: 'run', interval: 1 },
      y: { label: 'MSE', grid: true, domain: [0, maxMse] },
      marks: [Plot.line(points, { x: 'run', y: 'mse', stroke: 'estimator', marker: true })],
    }),
    renderPlot({
      color,
      x: { label: "one member's MSE", domain: [0, maxMse] },
      y: { label: 'combined MSE', grid: true, domain: [0, maxMse] },
      marks: [
        createSlopeLine(1),
        createSlopeLine(0.67, '4 4'),
        Plot.dot(combined, { x: 'member', y: 'mse', stroke: 'estimator' }),
      ],
    }),
  ];
}

export function renderEnsemblePage(runs: EnsembleRun[], adapter: string): string {
  const { verdict, estimators } = summariseRuns(runs);
  const rows = estimators.map(({ name, mse, reduction, least, most }, index) => [
    name,
    formatFixed(mse, 4),
    formatFixed(Math.sqrt(mse), 3),
    ...(index === 0 ? ['–', '–'] : [formatPercent(reduction), `${formatPercent(least)} to ${formatPercent(most)}`]),
  ]);
  return renderPage(
    'OCT noise from an MLP ensemble, reproduced',
    html`<p>${verdict}</p>${renderTable(['Estimate of σ', 'MSE', 'RMSE, grey levels', 'Below one member', 'From run to run'], rows)}
<h2>Run by run</h2><div class="plots">${createPlots(runs)}</div>
<p>The first plot is the paper's figure 4, and the second its figure 5. The solid line is no gain; the dashed one is the paper's 33%.</p>
<h2>Where this departs from the paper</h2><ul>
<li>The paper gives no data set, range of σ, training method or error measure. Each run here draws 2000 images of sixteen
32 × 32 tiles with σ from 1 to 80, splits them 70/15/15, and takes 3000 full-batch Adam steps.</li>
<li>The paper lists sixteen features but twenty inputs. We use sixteen.</li>
<li>The closed form is the tiles' standard deviation over 0.6551.</li>
<li>The paper scores no denoising. Its lookup is a tone curve, which cannot remove speckle.</li></ul>
<p>Trained on ${adapter}.</p>`,
  );
}
