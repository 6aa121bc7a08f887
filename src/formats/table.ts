import Papa from 'papaparse';

/** Cell values by column name. Optional columns that the file lacks are absent. */
export type TableRow = Record<string, number | string>;

export interface TableColumns {
  required: string[];
  optional: string[];
  /** The columns that contain text. All others must contain numbers. */
  textColumns?: string[];
  /** All numbers are integers, so the mark in 1.000 may be a thousands separator. */
  integersOnly?: boolean;
}

const DELIMITERS = [',', ';', '\t', '|', ' '];
const MAX_TITLE_LINES = 100;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

const AMBIGUOUS_NUMBER = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;

/** Matches the labels that spreadsheets give to summary rows. */
const SUMMARY_LABEL = /^((grand |sub-?)?totals?|sum|average|mean):?$/i;

/** Maps headings such as "X (mm)", "x_mm" and "# x mm" to the same key. */
const normalizeHeading = (heading: string) => heading.toLowerCase().replace(/[^a-z0-9]/g, '');

/** With a space delimiter, consecutive spaces count as one, and a `#` cell is dropped. */
const normalizeCells = (row: string[], delimiter: string) =>
  delimiter === ' ' ? row.filter((cell) => cell !== '' && cell !== '#') : row;

function findHeader(lines: string[], required: string[]) {
  for (const [index, text] of lines.entries()) {
    for (const delimiter of DELIMITERS) {
      const keys = normalizeCells(Papa.parse<string[]>(text, { delimiter }).data[0] ?? [], delimiter).map(
        normalizeHeading,
      );
      if (required.every((name) => keys.includes(normalizeHeading(name)))) return { index, delimiter, keys };
    }
  }
  throw new Error(`no line names the columns ${required.join(', ')}`);
}

/**
 * Calls `visit` with the named columns of each row. Accepts any common delimiter, decimal points or commas, title rows
 * and empty rows. Other columns are ignored.
 */
export function readTable(
  text: string,
  { required, optional, textColumns = [], integersOnly }: TableColumns,
  visit: (row: TableRow) => void,
): void {
  const normalizedText = text.replace(/\r\n?/g, '\n');
  const lines = normalizedText.split('\n', MAX_TITLE_LINES);
  const { index: headerIndex, delimiter, keys } = findHeader(lines, required);
  const columns = [...required, ...optional]
    .map((name) => ({ name, columnIndex: keys.indexOf(normalizeHeading(name)) }))
    .filter(({ columnIndex }) => columnIndex >= 0);
  const repeated = columns.find(({ name, columnIndex }) => keys.lastIndexOf(normalizeHeading(name)) !== columnIndex);
  if (repeated) throw new Error(`line ${headerIndex + 1}: the column ${repeated.name} appears twice`);

  let lineNumber = headerIndex + 1;
  let decimalMark: string | undefined;
  /**
   * Describes the first ambiguous number, such as 1,250. It is an error unless another number proves that the mark is
   * decimal.
   */
  let firstAmbiguity: string | undefined;
  let markIsDecimal = false;
  function parseNumericCell(cell: string, name: string): number {
    const mark = /[.,]/.exec(cell)?.[0];
    decimalMark ??= mark;
    const normalizedCell = cell.replace(',', '.').replace('\u2212', '-');
    if (!NUMBER.test(normalizedCell) || !Number.isFinite(Number(normalizedCell)))
      throw new Error(`line ${lineNumber}: ${name} is "${cell.slice(0, 40)}", not a number`);
    if (mark && mark !== decimalMark)
      throw new Error(
        `line ${lineNumber}: ${name} is "${cell}", but earlier numbers use "${decimalMark}" as their decimal mark`,
      );
    if (AMBIGUOUS_NUMBER.test(cell) && (integersOnly || mark === ','))
      firstAmbiguity ??= `line ${lineNumber}: ${name} is "${cell}"`;
    else if (mark) markIsDecimal = true;
    return Number(normalizedCell);
  }

  Papa.parse<string[]>(normalizedText.slice(lines.slice(0, lineNumber).join('\n').length + 1), {
    delimiter,
    newline: '\n',
    step({ data }) {
      lineNumber++;
      const cells = normalizeCells(data, delimiter).map((cell) => cell.trim());
      // A comment starts with `#` and whitespace, so spreadsheet errors such as #N/A are not skipped.
      if (cells.every((cell) => cell === '') || /^#(\s|$)/.test(data[0] ?? '')) return;
      const first = cells.findIndex((cell) => cell !== '');
      const isFreeText = columns.some(
        ({ name, columnIndex }) => columnIndex === first && optional.includes(name) && textColumns.includes(name),
      );
      if (SUMMARY_LABEL.test(cells[first] as string) && !isFreeText)
        throw new Error(`line ${lineNumber} is a summary ("${cells[first]}"), not an entry; delete it`);
      if (cells.slice(keys.length).some((cell) => cell !== ''))
        throw new Error(`line ${lineNumber} has more cells than the header`);
      visit(
        Object.fromEntries(
          columns.map(({ name, columnIndex }) => [
            name,
            textColumns.includes(name) ? (cells[columnIndex] ?? '') : parseNumericCell(cells[columnIndex] ?? '', name),
          ]),
        ),
      );
    },
  });
  if (firstAmbiguity && !markIsDecimal)
    throw new Error(
      `${firstAmbiguity}, whose mark may separate thousands or decimals; save the table without thousands separators or trailing zeros`,
    );
}
