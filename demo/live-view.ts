import { deviceEvents, getDevice, lostDevices, NoWebGpuError } from './device.ts';
import { addDragListener, coalesceCalls, createSlider, getElement } from './dom.ts';
import { createScanner } from './scanner.ts';
import { IMAGING } from './scene.ts';
import { createStatusBar, describeError, formatMs } from './status.ts';

const [[LEFT_MM, RIGHT_MM], [TOP_MM, BOTTOM_MM]] = [IMAGING.xMm, IMAGING.zMm];
const [WIDTH_MM, HEIGHT_MM] = [RIGHT_MM - LEFT_MM, BOTTOM_MM - TOP_MM];
const TICK_INTERVAL_MM = 5;
const DEVICE_LOST_MESSAGE = 'the graphics device was lost.';

/** Adds a depth scale, with a label every `TICK_INTERVAL_MM`. */
function addDepthScale(picture: HTMLElement): void {
  for (let depthMm = Math.floor(TOP_MM) + 1; depthMm < BOTTOM_MM; depthMm++) {
    const textContent = depthMm % TICK_INTERVAL_MM === 0 ? `${depthMm} mm` : '';
    const tick = Object.assign(document.createElement('span'), { className: 'tick', ariaHidden: 'true', textContent });
    tick.style.top = `${(100 * (depthMm - TOP_MM)) / HEIGHT_MM}%`;
    picture.append(tick);
  }
}

/** Returns a function to call when the view becomes visible. It simulates a frame if none is displayed. */
export function createLiveView(): () => void {
  const view = getElement('live');
  const showStatus = createStatusBar(getElement('live-status'));
  const canvases = [getElement<HTMLCanvasElement>('bmode'), getElement<HTMLCanvasElement>('clean')];
  const [x, z] = [createSlider('cyst-x', requestFrame), createSlider('cyst-z', requestFrame)];
  const [radius, focus] = [createSlider('cyst-radius', requestFrame), createSlider('focus', requestFrame)];
  const scheduleSimulation = coalesceCalls(getElement('panes'), simulateFrame);
  let scanner: { device: GPUDevice; scanFrame: Awaited<ReturnType<typeof createScanner>> } | undefined;
  let instance = 0;

  function showFailure(cause: string, canRetry = true): void {
    const action = canRetry ? { label: 'Try again', run: requestFrame } : undefined;
    showStatus({ kind: 'failed', text: `The simulator cannot run: ${cause}`, action });
  }

  async function simulateFrame(): Promise<void> {
    showStatus({ kind: 'busy', text: 'Simulating…' });
    try {
      const device = await getDevice();
      if (scanner?.device !== device) scanner = { device, scanFrame: await createScanner(device, canvases) };
      const startMs = performance.now();
      const cyst = { xMm: x.value, zMm: z.value, radiusMm: radius.value };
      const scattererCount = await scanner.scanFrame({ focusMm: focus.value, cyst, instance });
      const duration = formatMs(performance.now() - startMs);
      // A submission to a lost device completes without an error.
      if (lostDevices.has(device)) throw new Error(DEVICE_LOST_MESSAGE);
      view.classList.add('has-frame');
      showStatus({
        kind: 'done',
        text: `${scattererCount.toLocaleString('en')} scatterers to both images in ${duration}`,
      });
    } catch (error) {
      showFailure(describeError(error), !(error instanceof NoWebGpuError));
    }
  }

  /** Moves the markers at once, and the images when the simulation ends. */
  function requestFrame(): void {
    const fractions = {
      focus: (focus.value - TOP_MM) / HEIGHT_MM,
      'cyst-x': (x.value - LEFT_MM) / WIDTH_MM,
      'cyst-z': (z.value - TOP_MM) / HEIGHT_MM,
      'cyst-width': (2 * radius.value) / WIDTH_MM,
    };
    for (const [name, fraction] of Object.entries(fractions)) view.style.setProperty(`--${name}`, `${100 * fraction}%`);
    scheduleSimulation();
  }

  const getSliderValues = () => [x, z, focus].map(({ value }) => value).join();
  for (const picture of view.querySelectorAll<HTMLElement>('.picture')) {
    addDepthScale(picture);
    addDragListener(picture, (_, target) => ([fractionX, fractionY]) => {
      const previousValues = getSliderValues();
      const isFocus = target.matches('.focus');
      (isFocus ? focus : z).set(TOP_MM + HEIGHT_MM * fractionY);
      if (!isFocus) x.set(LEFT_MM + WIDTH_MM * fractionX);
      if (getSliderValues() !== previousValues) requestFrame();
    });
  }
  getElement('reseed').addEventListener('click', () => {
    instance++;
    requestFrame();
  });
  deviceEvents.addEventListener('lost', () => {
    view.classList.remove('has-frame');
    showFailure(DEVICE_LOST_MESSAGE);
  });
  view.style.setProperty('--aspect', String(WIDTH_MM / HEIGHT_MM));
  return () => void (view.matches('.has-frame') || requestFrame());
}
