/** Trusted markup. The `html` template tag escapes every interpolated value that is not an `Html`. */
export class Html {
  readonly markup: string;

  constructor(markup: string) {
    this.markup = markup;
  }
}

export type Content = Html | string | number | undefined | readonly Content[];

function renderContent(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (typeof content === 'object') return content.map(renderContent).join('');
  return String(content ?? '').replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export const html = (parts: TemplateStringsArray, ...values: Content[]) =>
  new Html(parts.map((part, index) => part + renderContent(values[index])).join(''));

export const renderTable = (head: string[], rows: Content[][]) =>
  html`<div class="wide"><table><thead><tr>${head.map((cell) => html`<th scope="col">${cell}</th>`)}</tr></thead>
<tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>\n`)}</tbody></table></div>`;

/** Formats `value` with `digits` decimals, or as a dash if it is undefined or NaN. */
export const formatFixed = (value: number | undefined, digits: number) =>
  value === undefined || Number.isNaN(value) ? '–' : value.toFixed(digits);

export const formatPercent = (fraction: number) => `${formatFixed(100 * fraction, 0)}%`;

const STYLE = `
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff; max-width: 1200px; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d0d7de } h3 { overflow-wrap: anywhere } p, li { max-width: 80ch }
.wide { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid #e5e9ee; white-space: nowrap }
th { white-space: normal } th:first-child, td:first-child { text-align: left }
.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(260px, 1fr)); gap: .75rem }
.plots { display: flex; flex-wrap: wrap; gap: 1.5rem } figure { margin: 0 } figcaption { color: #57606a }
.panels svg { width: 100%; display: block } .panels rect { fill: none; stroke: #ffb000; vector-effect: non-scaling-stroke }`;

/** A self-contained HTML document, with no scripts or external resources. */
export const renderPage = (title: string, body: Content) =>
  html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>${title}</title><style>${new Html(STYLE)}</style></head>
<body><h1>${title}</h1>
${body}
</body></html>
`.markup;
