import Papa from 'papaparse';

/** A number that is NaN or infinite becomes an empty cell, as it becomes null in JSON. */
const omitNonFinite = (row: object) =>
  Object.fromEntries(Object.entries(row).filter(([, value]) => typeof value !== 'number' || Number.isFinite(value)));

/**
 * Encodes `rows` as one table, with `leadingColumns` and then every other key. Text cells are escaped against
 * spreadsheet formulas.
 */
export function encodeCsv(rows: object[], leadingColumns: string[]): string {
  const data = rows.map(omitNonFinite);
  const fields = [...new Set([...leadingColumns, ...data.flatMap(Object.keys)])];
  // Papa Parse's default pattern does not match text that contains a line break.
  return `${Papa.unparse({ fields, data }, { escapeFormulae: /^[=+\-@\t\r]/ }).replace(/\r\n$/, '')}\r\n`;
}
