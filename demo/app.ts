import { getDevice, NoWebGpuError } from './device.ts';
import { getElement } from './dom.ts';
import { createLiveView } from './live-view.ts';
import { startScanView } from './scan-view.ts';
import { describeError } from './status.ts';

const SIMULATOR_HASH = '#simulator';

/** Makes the tabs follow the URL's fragment, and returns a function that selects one by setting the fragment. */
function startTabs(onSimulatorShown: () => void): (isSimulator: boolean) => void {
  const [scanTab, liveTab] = [getElement('scan-tab'), getElement('live-tab')];
  function showSelectedTab(): void {
    const selectedTab = location.hash === SIMULATOR_HASH ? liveTab : scanTab;
    for (const tab of [scanTab, liveTab]) {
      tab.ariaSelected = String(tab === selectedTab);
      tab.tabIndex = tab === selectedTab ? 0 : -1;
      getElement(tab.getAttribute('aria-controls') as string).hidden = tab !== selectedTab;
    }
    if (selectedTab === liveTab) onSimulatorShown();
  }
  function selectTab(isSimulator: boolean): void {
    if (isSimulator !== (location.hash === SIMULATOR_HASH))
      history.pushState(null, '', isSimulator ? SIMULATOR_HASH : location.pathname + location.search);
    showSelectedTab();
  }
  for (const tab of [scanTab, liveTab]) {
    tab.addEventListener('click', () => selectTab(tab === liveTab));
    tab.addEventListener('keydown', ({ key }) => {
      if (key !== 'ArrowLeft' && key !== 'ArrowRight') return;
      (tab === scanTab ? liveTab : scanTab).focus();
      selectTab(tab === scanTab);
    });
  }
  addEventListener('hashchange', showSelectedTab);
  showSelectedTab();
  return selectTab;
}

/** Displays the adapter's name or the reason why there is none. Returns false if the browser offers no WebGPU. */
async function checkWebGpu(showAlert: (text: string) => void): Promise<boolean> {
  try {
    const { vendor, architecture, isFallbackAdapter } = (await getDevice()).adapterInfo;
    getElement('adapter').textContent =
      `WebGPU on ${vendor} ${architecture}${isFallbackAdapter ? ', a software adapter: expect to wait' : ''}`;
  } catch (error) {
    if (error instanceof NoWebGpuError) {
      getElement('no-webgpu-cause').textContent = error.message;
      document.body.classList.add('no-webgpu');
      return false;
    }
    showAlert(`The graphics device could not be opened: ${describeError(error)}`);
  }
  return true;
}

/** Returns the handler for dropped files. */
export async function startApp(showAlert: (text?: string) => void): Promise<(files: File[]) => void> {
  const selectTab = startTabs(createLiveView());
  const [openFiles, hasWebGpu] = await Promise.all([startScanView(showAlert), checkWebGpu(showAlert)]);
  return (files) => {
    selectTab(false);
    if (hasWebGpu) openFiles(files);
    else showAlert('Files cannot be despeckled here without WebGPU.');
  };
}
