// The app is imported dynamically, so that any failure to load or evaluate it is reported beside the still picture.
import { getElement } from './dom.ts';
import { createStatusBar, describeError } from './status.ts';

const showAlertStatus = createStatusBar(getElement('alert'));
const alertLines = new Set<string>();

/** Appends `text` to the alert, or clears the alert if `text` is undefined. */
function showAlert(text?: string): void {
  if (text) alertLines.add(text);
  else alertLines.clear();
  const action = { label: 'Dismiss', run: showAlert };
  showAlertStatus(text ? { kind: 'failed', text: [...alertLines].join('\n'), action } : undefined);
}

// A browser's default action is to navigate to a dropped file.
for (const type of ['dragover', 'dragleave', 'drop']) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle('dragging', type === 'dragover');
  });
}

const pendingDropHandler = import('./app.ts')
  .then(({ startApp }) => startApp(showAlert))
  .catch((error) => {
    const action = { label: 'Reload', run: () => location.reload() };
    showAlertStatus({ kind: 'failed', text: `The page could not start: ${describeError(error)}`, action });
    [getElement('scan').hidden, getElement('live').hidden] = [false, true];
    document.body.classList.add('start-failed');
  })
  .finally(() => document.body.classList.remove('loading'));

// Files that are dropped while the app loads are opened once it has started.
addEventListener('drop', async ({ dataTransfer }) => {
  const files = [...(dataTransfer?.files ?? [])];
  if (files.length > 0) (await pendingDropHandler)?.(files);
});
