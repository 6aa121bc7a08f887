// Connects the list of scans to the viewer, the controls and the status bars.
import { deviceEvents } from './device.ts';
import { getElement, setText } from './dom.ts';
import { openFile, selectOutputFormat } from './files.ts';
import { storeStack } from './frames.ts';
import { DEFAULT_SETTINGS, loadSampleScan } from './sample.ts';
import { Scan } from './scan.ts';
import { ScanList } from './scan-list.ts';
import { createStatusBar, describeError, type Status } from './status.ts';
import { createViewer } from './viewer.ts';

function describeScan({ name, stack, state, result }: Scan): Status {
  const { width, height, frames, warnings } = stack.info;
  switch (state.name) {
    case 'queued':
      return { kind: 'busy', text: `${name} is waiting for another scan to finish…` };
    case 'filtering':
      return { kind: 'busy', text: `Despeckling ${name}…`, progress: result.frames.length / frames };
    case 'saving':
      return { kind: 'busy', text: `Saving ${state.fileName}…`, progress: state.savedFrameCount / frames };
    case 'failed':
      return { kind: 'failed', text: `${name}: ${state.message}`, action: state.recovery };
    case 'idle': {
      const size = `${width} × ${height}${frames > 1 ? `, ${frames} frames` : ''}`;
      const summary = [name, size, state.message].filter(Boolean).join(' · ');
      return { kind: 'done', text: [summary, ...warnings.map((warning) => `Warning: ${warning}`)].join('\n') };
    }
  }
}

/** Returns the handler for dropped files. `showAlert` displays a message that belongs to no open scan. */
export async function startScanView(showAlert: (text?: string) => void): Promise<(files: File[]) => void> {
  const showStatus = createStatusBar(getElement('scan-status'));
  const showOpeningStatus = createStatusBar(getElement('opening-status'));
  const [download, downloadAll] = [getElement('download'), getElement('download-all')];
  const selects = (['modality', 'method'] as const).map((key) => [key, getElement<HTMLSelectElement>(key)] as const);
  const sample = await loadSampleScan();
  const viewer = createViewer(sample, (error) => showAlert(`The frame cannot be displayed: ${describeError(error)}`));
  const list = new ScanList(sample, updateControls);
  /** The last values that the user selected. A file's header overrides the modality, for that file only. */
  const preferences = { ...DEFAULT_SETTINGS };
  let previousBatch = Promise.resolve();

  function updateControls(): void {
    const { selected, userScans } = list;
    viewer.showScan(selected);
    showStatus(describeScan(selected));
    for (const [key, select] of selects) {
      // Assigning a value would move the highlight of an open menu.
      if (select.value !== selected.settings[key]) select.value = selected.settings[key];
    }
    setText(download, `Download .${selectOutputFormat(selected.stack).extension}`);
    // Unlike `disabled`, this retains the keyboard focus.
    download.ariaDisabled = String(selected.state.name !== 'idle');
    const idleCount = userScans.filter(({ state }) => state.name === 'idle').length;
    downloadAll.hidden = userScans.length < 2;
    downloadAll.ariaDisabled = String(idleCount === 0);
    setText(downloadAll, `Download all that are ready (${idleCount})`);
  }

  /** Adds each file that decodes completely, and selects the first. No open scan is affected by one that does not. */
  async function openBatch(files: File[]): Promise<void> {
    const controller = new AbortController();
    const action = { label: 'Cancel', run: () => controller.abort() };
    let firstScan: Scan | undefined;
    for (const file of files) {
      const reportProgress = (progress?: number) => {
        controller.signal.throwIfAborted();
        showOpeningStatus({ kind: 'busy', text: `Opening ${file.name}…`, progress, action });
      };
      try {
        reportProgress();
        const stack = await storeStack(await openFile(file), reportProgress);
        const scan = new Scan(file.name, stack, {
          ...preferences,
          modality: stack.info.modality ?? preferences.modality,
        });
        firstScan ??= scan;
        list.addScan(scan);
        list.selectScan(scan === firstScan ? scan : list.selected);
      } catch (error) {
        if (!controller.signal.aborted) showAlert(`${file.name}: ${describeError(error)}`);
      }
    }
    showOpeningStatus();
  }

  function openFiles(files: File[]): void {
    showAlert();
    previousBatch = previousBatch.then(() => openBatch(files));
  }

  function saveScans(scans: Scan[]): void {
    for (const scan of scans) if (scan.state.name === 'idle') scan.saveFile(viewer.blend.value);
  }

  for (const [key, select] of selects) {
    select.addEventListener('change', () => {
      Object.assign(preferences, { [key]: select.value });
      list.selected.updateSettings({ [key]: select.value });
    });
  }
  download.addEventListener('click', () => saveScans([list.selected]));
  downloadAll.addEventListener('click', () => saveScans(list.userScans));
  const chooser = getElement<HTMLInputElement>('file');
  getElement('open').addEventListener('click', () => chooser.click());
  chooser.addEventListener('change', () => {
    openFiles([...(chooser.files ?? [])]);
    // Otherwise, choosing the same file again would not count as a change.
    chooser.value = '';
  });
  deviceEvents.addEventListener('lost', () =>
    showAlert('The graphics device was lost. Finished results can still be downloaded, and the next job reconnects.'),
  );
  addEventListener('beforeunload', (event) => {
    if (list.userScans.some(({ state }) => state.name === 'filtering' || state.name === 'saving'))
      event.preventDefault();
  });
  list.update();
  return openFiles;
}
