import { quantizeGreyImage } from '../../data/grey-image.ts';
import { encodeCsv } from '../../formats/csv.ts';
import { encodePng } from '../../formats/images/png-codec.ts';
import { type Evaluation, type Figure, summariseEvaluation } from '../evaluation.ts';
import { OUTLIER_THRESHOLD_DB } from '../faithfulness.ts';
import { compareModels } from '../model-comparison.ts';
import { type Content, formatFixed, html, renderTable } from './html.ts';
import { renderLossPlot, renderProfilePlot, renderViolinPlot } from './plots.ts';

export function renderFigure({ title, panels, regions = [] }: Figure): Content {
  const boxes = regions.map(
    ({ x, y, width, height, name }) =>
      html`<rect x="${x}" y="${y}" width="${width}" height="${height}"><title>${name}</title></rect>`,
  );
  const renderedPanels = panels.map(({ label, image: { width, height, values } }, index) => {
    const source = `data:image/png;base64,${encodePng(quantizeGreyImage(values, width, height)).toBase64()}`;
    return html`<figure><svg role="img" aria-label="${label}" viewBox="0 0 ${width} ${height}"><image href="${source}" width="${width}" height="${height}"/>${index === 0 ? boxes : []}</svg><figcaption>${label}</figcaption></figure>\n`;
  });
  return html`<h3>${title}</h3><div class="panels">${renderedPanels}</div>`;
}

export const formatMeanAndDeviation = (
  { mean, deviation }: { mean: number; deviation: number },
  scale: number,
  digits = 2,
) => `${formatFixed(scale * mean, digits)} ± ${formatFixed(scale * deviation, digits)}`;

export function renderErrorSection(evaluation: Evaluation): Content {
  const rows = summariseEvaluation(evaluation);
  if (rows.length === 0) return [];
  return html`<h2>Error against the mean of the other instances</h2>
<p>Mean ± standard deviation over ${evaluation.images.length / rows.length} images, with grey from 0 to 1.</p>
${renderTable(
  ['Method', 'MSE × 10⁻³', 'MSE / input', 'MAD × 10⁻²', 'MAD / input', 'PSNR, dB', 'SSIM'],
  rows.map((row) => [
    row.method,
    formatMeanAndDeviation(row.mse, 1e3),
    formatFixed(row.mseRatio, 3),
    formatMeanAndDeviation(row.mad, 1e2),
    formatFixed(row.madRatio, 3),
    formatMeanAndDeviation(row.psnrDb, 1, 1),
    formatMeanAndDeviation(row.ssim, 1, 3),
  ]),
)}`;
}

export function renderInterfaceSection({ interfaces }: Pick<Evaluation, 'interfaces'>): Content {
  if (interfaces.length === 0) return [];
  return html`<h2>Interface width</h2>
<p>The full width, at half its height, of the mean grey profile across the marked interfaces. Narrower is sharper.</p>
${renderTable(
  ['Method', 'Lateral, px', 'Axial, px'],
  interfaces.map(({ method, lateral, axial }) => [
    method,
    formatFixed(lateral.widthPx, 1),
    formatFixed(axial.widthPx, 1),
  ]),
)}
<div class="plots">${renderProfilePlot(interfaces, 'lateral')}${renderProfilePlot(interfaces, 'axial')}</div>`;
}

function renderInventionTable({ methods, invention }: Evaluation): Content {
  if (invention.length === 0) return [];
  const rowsByImages = Map.groupBy(invention, ({ images }) => images);
  const formatCell = (rows: typeof invention, method: string) =>
    formatFixed(rows.find((row) => row.method === method)?.invention, 3);
  return html`<h3>Invention</h3>
<p>Structure in the output that is in neither the reference, nor any blur of the input, nor the output for a second
speckle instance, as a fraction of the input's local relief. Blurs score about 0.01, and added discs of 3 dB about 0.1.</p>
${renderTable(
  ['Method', ...rowsByImages.keys()],
  methods.map((method) => [method, ...rowsByImages.values().map((rows) => formatCell(rows, method))]),
)}`;
}

export const renderFaithfulnessSection = (evaluation: Evaluation): Content =>
  evaluation.faithfulness.length + evaluation.invention.length === 0
    ? []
    : html`<h2>Faithfulness</h2>${renderFaithfulnessTable(evaluation)}${renderInventionTable(evaluation)}`;

function renderFaithfulnessTable({ faithfulness }: Evaluation): Content {
  if (faithfulness.length === 0) return [];
  return html`<p>Error scores hide fused wires, faded lesions and invented spots. Contrasts are shares of the reference's. The last
three columns are for speckle with nothing in it: the furthest that any pixel lies from the mean, how many lie far from it,
and the RMS of the image minus its 15 × 15 mean, as a fraction of the input's.</p>
${renderTable(
  [
    'Method',
    'On',
    'Wires apart, %',
    'Lesion contrast, %',
    'Thin-layer contrast, %',
    'Edge error, px',
    'Worst stray, dB',
    `Past ${OUTLIER_THRESHOLD_DB} dB, %`,
    'Local relief',
  ],
  faithfulness.map((row) => [
    row.method,
    row.images,
    ...[row.wiresApart, row.lesionContrast, row.layerContrast].map((fraction) => formatFixed(100 * fraction, 0)),
    formatFixed(row.edgeErrorPx, 2),
    formatFixed(row.worstStrayDb, 1),
    formatFixed(100 * row.strayShare, 2),
    formatFixed(row.localRelief, 3),
  ]),
)}`;
}

const REGION_COLUMNS = [
  ['Mean', 'mean', 1, 3],
  ['Standard deviation × 10⁻²', 'deviation', 100, 2],
  ['Speckle SNR', 'speckleSnr', 1, 1],
  ['CNR', 'cnr', 1, 2],
  ['gCNR', 'gcnr', 1, 3],
  ['Lateral width, px', 'lateralWidthPx', 1, 2],
  ['Axial width, px', 'axialWidthPx', 1, 2],
] as const;

export function renderRegionSection({ methods, regions, histograms }: Evaluation): Content {
  if (regions.length === 0) return [];
  const inputRows = regions.filter(({ method }) => method === methods[0]);
  const filterByRegion = <Row extends { file: string; region: string }>(
    rows: Row[],
    { file, region }: (typeof inputRows)[number],
  ) => rows.filter((row) => row.file === file && row.region === region);
  const uniform = inputRows.filter(({ deviation }) => deviation !== undefined);
  const deviations = methods.map((method, index) => [
    method,
    ...uniform.map((inputRow) =>
      formatFixed(100 * (filterByRegion(regions, inputRow)[index]?.deviation ?? Number.NaN), 2),
    ),
  ]);
  const details = inputRows.map((inputRow) => {
    const columns = REGION_COLUMNS.filter(([, key]) => inputRow[key] !== undefined);
    const rows = filterByRegion(regions, inputRow).map((row) => [
      row.method,
      ...columns.map(([, key, scale, digits]) => formatFixed(scale * (row[key] ?? Number.NaN), digits)),
    ]);
    const violin = inputRow.deviation === undefined ? [] : renderViolinPlot(filterByRegion(histograms, inputRow));
    return html`<h3>${inputRow.file}: ${inputRow.region}</h3><div class="plots">${renderTable(['Method', ...columns.map(([label]) => label)], rows)}${violin}</div>`;
  });
  return html`<h2>Regions</h2><p>Standard deviation × 10⁻² in each region. Lower is flatter, which is better only if the anatomy survives.</p>
${renderTable(['Method', ...uniform.map(({ region }) => region)], deviations)}${details}`;
}

export const renderImageSection = ({ figures }: Pick<Evaluation, 'figures'>): Content =>
  html`<h2>Pictures</h2>${figures.map(renderFigure)}`;

export function renderModelSection(evaluation: Evaluation): Content {
  const rows = compareModels(evaluation);
  if (rows.length < 2) return [];
  const hasScores = rows.some(({ againstFirst }) => againstFirst);
  const gainColumns = hasScores ? ['PSNR gain, dB', 'Better on'] : [];
  const explanation = html`<p>Each model is compared with ${rows[0]?.method} on the same images. The gain is the mean ± its
standard error, so a gain under twice that error may be chance.</p>`;
  return html`<h2>Models</h2>${hasScores ? explanation : []}
${renderTable(
  ['Model', 'Network', 'Parameters', 'Multiply-adds per pixel', ...gainColumns],
  rows.map(({ method, network, parameterCount, macsPerPixel, againstFirst }) => [
    method,
    network,
    ...[parameterCount, Math.round(macsPerPixel)].map((count) => count.toLocaleString('en-US')),
    ...(againstFirst
      ? [
          `${formatFixed(againstFirst.psnrGainDb, 2)} ± ${formatFixed(againstFirst.psnrGainStandardErrorDb, 2)}`,
          `${againstFirst.betterImageCount} of ${againstFirst.imageCount}`,
        ]
      : gainColumns.map(() => '–')),
  ]),
)}`;
}

export function renderLossSection({ curves }: Evaluation): Content {
  if (curves.length === 0) return [];
  const caveat = html`<p>The losses of two runs are comparable only if they had the same data and the same loss function.</p>`;
  const hasValidation = curves.some(({ points }) => points.some(({ validationLoss }) => validationLoss));
  return html`<h2>Training</h2>${curves.length > 1 ? caveat : []}
<div class="plots">${renderLossPlot(curves, 'loss')}${hasValidation ? renderLossPlot(curves, 'validationLoss') : []}</div>`;
}

/** Serializes the scores as JSON, and as one CSV table whose text cells are escaped against spreadsheet formulas. */
export function serializeEvaluation(evaluation: Evaluation, extraFields: object = {}) {
  const { images, regions, faithfulness, invention } = evaluation;
  const interfaces = evaluation.interfaces.map(({ method, lateral, axial }) => ({
    method,
    lateralWidthPx: lateral.widthPx,
    axialWidthPx: axial.widthPx,
  }));
  const rows = [
    ...images,
    ...regions,
    ...interfaces.map((row) => ({ region: 'interfaces', ...row })),
    ...[...faithfulness, ...invention].map(({ images: region, ...row }) => ({ region, ...row })),
  ];
  return {
    json: `${JSON.stringify({ formatVersion: 1, ...extraFields, summary: summariseEvaluation(evaluation), images, regions, interfaces, faithfulness, invention, models: compareModels(evaluation) }, null, 2)}\n`,
    csv: encodeCsv(rows, ['file', 'region', 'method']),
  };
}
