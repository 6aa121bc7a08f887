import { setText } from './dom.ts';

/** A button beside a status message. */
export interface Action {
  label: string;
  run(): void;
}

export interface Status {
  kind: 'done' | 'busy' | 'failed';
  text: string;
  /** From 0 to 1. A `busy` status without it has an indeterminate progress bar. */
  progress?: number;
  action?: Action;
}

/** Returns a function that displays a status in `bar`, or hides `bar` if there is none. Text is never markup. */
export function createStatusBar(bar: HTMLElement): (status?: Status) => void {
  const line = bar.querySelector('p') as HTMLElement;
  const progressBar = Object.assign(document.createElement('progress'), { ariaLabel: 'Progress' });
  const button = Object.assign(document.createElement('button'), { type: 'button', hidden: true });
  bar.append(button, progressBar);
  return (status) => {
    bar.dataset.kind = status?.kind ?? 'empty';
    setText(line, status?.text ?? '');
    if (status?.progress) progressBar.value = status.progress;
    else progressBar.removeAttribute('value');
    button.hidden = !status?.action;
    setText(button, status?.action?.label ?? '');
    button.onclick = () => status?.action?.run();
  };
}

/** The messages of a failed `import()` in Chromium and Firefox, and in Safari. */
const IMPORT_FAILURE = /dynamically imported module|Importing a module script failed/;

export function describeError(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return IMPORT_FAILURE.test(message)
    ? 'part of this page could not be loaded. Check your connection, and try again.'
    : message.replace('openStackFile of speckless/node', 'the command line');
}

export const formatMs = (ms: number) => (ms < 1000 ? `${ms.toFixed(0)} ms` : `${(ms / 1000).toFixed(1)} s`);
