/** Messages include file names and file contents, which must not reach the terminal as control codes. */
const replaceControlCharacters = (text: string) => text.replace(/[^\P{Cc}\n]/gu, '\uFFFD');

/** Writes a diagnostic message to stderr. */
export function logMessage(message: string): void {
  process.stderr.write(`${replaceControlCharacters(message)}\n`);
}

export const logWarning = (file: string, warning: string) => logMessage(`speckless: warning: ${file}: ${warning}`);

export const joinLines = (message: string) => message.replace(/\s*\n\s*/g, ' ').trim();

/** Writes a command's result to stdout: `result` with `--json`, and otherwise `text`. */
export function printResult({ json }: { json?: boolean }, result: object, text: string): void {
  process.stdout.write(`${json ? JSON.stringify(result) : replaceControlCharacters(text)}\n`);
}

const LOG_INTERVAL_MS = 10_000;

/**
 * A progress line on stderr. On a terminal it is redrawn; otherwise it is logged at most once per `LOG_INTERVAL_MS`.
 */
export class ProgressLine {
  #shownAtMs: number | undefined;

  show(text: string): void {
    const { isTTY, columns } = process.stderr;
    if (!isTTY && this.#shownAtMs !== undefined && performance.now() - this.#shownAtMs < LOG_INTERVAL_MS) return;
    process.stderr.write(isTTY ? `\r${text.slice(0, (columns || 80) - 1)}\x1b[K` : `${text}\n`);
    this.#shownAtMs = performance.now();
  }

  end(): void {
    if (process.stderr.isTTY && this.#shownAtMs !== undefined) process.stderr.write('\r\x1b[K');
  }
}

export function formatDuration(seconds: number): string {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
