// A shader is generated from several .wgsl files, with loops and conditions. To map its lines back to those files, the
// shader build inserts markers, like C's #line: `//12` means that the next line is line 12 of the current file, and
// `//12 nn/conv` also makes shaders/nn/conv.wgsl the current file. Omitted lines, such as comments, are left empty.
const MARKER = /^\/\/(\d+)(?: (.+))?$/;

/** Returns the WGSL that is given to the driver: `markedSource` without its markers and empty lines. */
export const removeLineMarkers = (markedSource: string) => markedSource.replace(/^(\/\/.*)?\n/gm, '');

/** Returns `FILE:LINE` for the 1-based `lineNumber` of `removeLineMarkers(markedSource)`. */
export function locateLine(markedSource: string, lineNumber: number): string | undefined {
  let [file, fileLineNumber, remainingLines] = ['', 0, lineNumber];
  for (const line of markedSource.split('\n')) {
    const marker = MARKER.exec(line);
    if (marker) [file, fileLineNumber] = [marker[2] ?? file, Number(marker[1])];
    else if (line && --remainingLines === 0) return `shaders/${file}.wgsl:${fileLineNumber}`;
    else fileLineNumber++;
  }
  return undefined;
}
