// Displays one frame of a scan: the input on the left, and the result or the residual on the right.
import { displayOf, type FrameSamples, type StackInfo } from 'speckless';
import { drawPixels } from './canvas.ts';
import { coalesceCalls, createSlider, getElement, setText } from './dom.ts';
import { blendFrames, type StoredFrame } from './frames.ts';
import type { Scan } from './scan.ts';
import { createViewport } from './viewport.ts';

const RESIDUAL_ZERO_LEVEL = 128;
const DEFAULT_FRAME_TIME_MS = 40;
const MS_PER_UNIT = { s: 1000, ms: 1, us: 0.001 };

function getFrameTimeMs({ extraAxes: [axis] = [] }: StackInfo): number {
  return axis?.kind === 'time' && axis.step && axis.unit ? axis.step * MS_PER_UNIT[axis.unit] : DEFAULT_FRAME_TIME_MS;
}

const computeResidual = (before: Uint8Array, after: Uint8Array) =>
  new Uint8ClampedArray(before).map((level, index) => RESIDUAL_ZERO_LEVEL + level - (after[index] as number));

export function createViewer(initialScan: Scan, onError: (error: unknown) => void) {
  const [picture, play, afterLabel] = [getElement('comparison'), getElement('play'), getElement('after-label')];
  const residual = getElement<HTMLInputElement>('residual');
  const requestDraw = coalesceCalls(picture, () => drawFrame().catch(onError));
  const [frame, blend] = [createSlider('frame', requestDraw), createSlider('blend', requestDraw)];
  const viewport = createViewport(picture);
  let scan = initialScan;
  let playbackTimer: number | undefined;
  /** The arguments of the last draw. Most progress events change none of them. */
  let drawnKey: unknown[] = [];

  async function drawFrame(): Promise<void> {
    const { info, storedFrames, previewScale } = scan.stack;
    const readInput = storedFrames[frame.value - 1] as StoredFrame;
    const outputFrame = scan.result.frames[frame.value - 1];
    const [blendFraction, isResidual] = [blend.value / 100, residual.checked];
    const key = [readInput, outputFrame, blendFraction, isResidual];
    if (key.every((value, index) => value === drawnKey[index])) return;

    const [input, output] = await Promise.all([readInput(), outputFrame?.readOutput()]);
    const scale = outputFrame?.scale ?? previewScale;
    const convertToLevels = (samples: FrameSamples) => displayOf({ ...scale, samples }, info).data;
    const before = convertToLevels(input);
    const after = output ? convertToLevels(blendFrames(input, output, blendFraction)) : before;
    drawPixels(getElement('before'), before, info);
    drawPixels(getElement('after'), output && isResidual ? computeResidual(before, after) : after, info);
    const pixelAspect = info.spacingMm ? info.spacingMm.x / info.spacingMm.y : 1;
    getElement('figure').style.setProperty('--aspect', String((pixelAspect * info.width) / info.height));
    const readyLabel = isResidual ? 'Residual' : 'After';
    setText(afterLabel, output ? readyLabel : 'Not filtered');
    afterLabel.classList.toggle('pending', !output);
    drawnKey = key;
  }

  function setPlaying(isPlaying: boolean): void {
    clearInterval(playbackTimer);
    const { info } = scan.stack;
    const showNextFrame = () => {
      frame.set((frame.value % info.frames) + 1);
      requestDraw();
    };
    playbackTimer = isPlaying ? window.setInterval(showNextFrame, getFrameTimeMs(info)) : undefined;
    play.textContent = isPlaying ? 'Pause' : 'Play';
  }

  play.addEventListener('click', () => setPlaying(playbackTimer === undefined));
  getElement('display-mode').addEventListener('change', requestDraw);
  return {
    blend,
    /** Displays the current result of `nextScan`. A different scan resets the frame, playback and zoom. */
    showScan(nextScan: Scan): void {
      if (nextScan !== scan) {
        scan = nextScan;
        const frameCount = scan.stack.info.frames;
        getElement('player').hidden = frameCount === 1;
        getElement('frame-count').textContent = frame.input.max = String(frameCount);
        frame.set(1);
        setPlaying(false);
        viewport.reset();
      }
      requestDraw();
    },
  };
}
