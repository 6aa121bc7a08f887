import { describeView } from '../../beamform/scan.ts';
import type { BeamformerComparison, MeasuredImage } from '../beamformer-comparison.ts';
import { convertToGrey } from '../metrics.ts';
import { formatFixed, html, renderPage, renderTable } from './html.ts';
import { renderFigure } from './sections.ts';

const MEASURE_NAMES = ['Lateral width, mm', 'Axial width, mm', 'Contrast, dB', 'CNR', 'Generalised CNR'];

const formatMeasures = ({ lateralWidthMm, axialWidthMm, contrastDb, cnr, gcnr }: MeasuredImage) => [
  formatFixed(lateralWidthMm, 3),
  formatFixed(axialWidthMm, 3),
  formatFixed(contrastDb, 1),
  formatFixed(cnr, 2),
  formatFixed(gcnr, 2),
];

/** A self-contained page of each beamformer's images and measures. */
export function renderBeamformerPage(
  { view, regions, beamformers }: BeamformerComparison,
  file: string,
  adapter: string,
): string {
  const renderImages = (title: string, version: 'original' | 'despeckled') =>
    renderFigure({
      title,
      panels: beamformers.map((result) => ({ label: result.name, image: convertToGrey(result[version].image) })),
      regions,
    });
  return renderPage(
    `Beamformers on ${file}`,
    html`<p>The view is ${describeView(view)}, with pixels of ${view.pixelMm} mm. Widths are at −6 dB, for the brightest
spot in the point region; one under two pixels is limited by the pixel size. Contrast is the ratio of the target's mean
amplitude to the background's, and both CNRs are of displayed grey. Coherence is displayed on a linear scale. Times
are for one frame on ${adapter}.</p>
${regions.length > 1 ? '' : html`<p>Give <code>--target-mm</code> and <code>--background-mm</code> to measure contrast.</p>`}
<h2>As beamformed</h2>
${renderTable(
  ['Beamformer', ...MEASURE_NAMES, 'Time, ms'],
  beamformers.map(({ name, original, milliseconds }) => [
    name,
    ...formatMeasures(original),
    formatFixed(milliseconds, 1),
  ]),
)}
${renderImages('Images', 'original')}
<h2>Despeckled</h2>
<p>The despeckler filters displayed grey, so here the display's black limits the contrast.</p>
${renderTable(
  ['Beamformer', ...MEASURE_NAMES],
  beamformers.map(({ name, despeckled }) => [name, ...formatMeasures(despeckled)]),
)}
${renderImages('Images', 'despeckled')}`,
  );
}
