import * as Plot from '@observablehq/plot';
import { parseHTML } from 'linkedom';
import { computeSum, createArray } from '../../util/math.ts';
import type { Evaluation, LossCurve } from '../evaluation.ts';
import { PROFILE_RADIUS_PX } from '../widths.ts';
import { Html } from './html.ts';

export function renderPlot(options: Plot.PlotOptions): Html {
  const { document } = parseHTML('<!doctype html><html><body></body></html>');
  return new Html(Plot.plot({ document, width: 560, height: 300, marginLeft: 56, ...options }).outerHTML);
}

/** A histogram smoothed over about three grey levels, and scaled to a peak of 1. */
function estimateDensity(fractions: number[]): number[] {
  const smooth = fractions.map((_, bin) =>
    computeSum(createArray(9, (tap) => (fractions[bin + tap - 4] ?? 0) * Math.exp(-((tap - 4) ** 2) / 4.5))),
  );
  const peak = Math.max(...smooth);
  return smooth.map((value) => value / peak);
}

/** One violin of a region's grey levels for each method. */
export function renderViolinPlot(histograms: Evaluation['histograms']): Html {
  const methods = histograms.map(({ method }) => method);
  const data = histograms.flatMap(({ method, fractions }) => {
    const density = estimateDensity(fractions);
    const [first, last] = [
      density.findIndex((value) => value > 0.002),
      density.findLastIndex((value) => value > 0.002),
    ];
    return density.map((width, bin) => ({ method, width, grey: bin / (fractions.length - 1) })).slice(first, last + 1);
  });
  return renderPlot({
    x: { axis: null, domain: [-1.1, 1.1] },
    y: { label: 'grey', grid: true },
    fx: { domain: methods, label: null, axis: 'bottom' },
    color: { domain: methods },
    marks: [Plot.areaX(data, { fx: 'method', y: 'grey', x1: (row) => -row.width, x2: 'width', fill: 'method' })],
  });
}

/** One line for each model, of its training or validation loss. A model has the same colour in both plots. */
export function renderLossPlot(curves: LossCurve[], key: 'loss' | 'validationLoss'): Html {
  const data = curves.flatMap(({ method, points }) =>
    points.flatMap(({ step, [key]: loss }) => (loss ? [{ method, step, loss }] : [])),
  );
  const channels = { x: 'step', y: 'loss', stroke: 'method', z: 'method' };
  return renderPlot({
    y: { type: 'log', grid: true, tickFormat: '.2~g', label: key === 'loss' ? 'training loss' : 'validation loss' },
    color: { legend: true, domain: curves.map(({ method }) => method) },
    // A short run has one point, which a line would not show.
    marks: [Plot.line(data, channels), Plot.dot(data, Plot.selectLast(channels))],
  });
}

export function renderProfilePlot(interfaces: Evaluation['interfaces'], axis: 'lateral' | 'axial'): Html {
  const data = interfaces.flatMap((row) =>
    row[axis].profile.map((grey, index) => ({ method: row.method, grey, offset: index - PROFILE_RADIUS_PX })),
  );
  return renderPlot({
    x: { label: `${axis} distance from the interface, px` },
    y: { grid: true },
    color: { legend: true, domain: interfaces.map(({ method }) => method) },
    marks: [Plot.line(data, { x: 'offset', y: 'grey', stroke: 'method' })],
  });
}
