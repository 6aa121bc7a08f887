import { addDragListener, createSlider, getElement, getPointerPosition, type Point } from './dom.ts';

const PAN_STEPS: Record<string, Point> = {
  ArrowLeft: [-0.1, 0],
  ArrowRight: [0.1, 0],
  ArrowUp: [0, -0.1],
  ArrowDown: [0, 0.1],
};

/** Adds the divider, zoom and pan to `picture`. They are CSS variables, which both halves share. */
export function createViewport(picture: HTMLElement): { reset(): void } {
  const divider = createSlider('divider', updateStyle);
  const zoom = createSlider('zoom', () => zoomAround([0.5, 0.5]));
  let scale = 1;
  /** The position of the visible area in the magnified image, in multiples of the picture's size. */
  let offset: Point = [0, 0];

  function updateStyle(): void {
    const variables = { divider: `${divider.value}%`, scale, 'offset-x': offset[0], 'offset-y': offset[1] };
    for (const [name, value] of Object.entries(variables)) picture.style.setProperty(`--${name}`, String(value));
    picture.classList.toggle('zoomed', scale > 1);
    getElement('before-label').hidden = divider.value === 0;
    getElement('after-label').hidden = divider.value === 100;
  }

  function panTo(...position: Point): void {
    offset = position.map((value) => Math.min(Math.max(value, 0), scale - 1)) as Point;
    updateStyle();
  }

  /** Applies the slider's value, so that the image does not move at (`x`, `y`). */
  function zoomAround([x, y]: Point): void {
    const ratio = zoom.value / scale;
    scale = zoom.value;
    panTo((offset[0] + x) * ratio - x, (offset[1] + y) * ratio - y);
  }

  addDragListener(picture, ([startX, startY], target) => {
    const [left, top] = offset;
    if (scale > 1 && !target.matches('.handle')) return ([x, y]) => panTo(left + startX - x, top + startY - y);
    return ([x]) => {
      divider.set(100 * x);
      updateStyle();
    };
  });
  picture.addEventListener('wheel', (event) => {
    event.preventDefault();
    zoom.set(scale - Math.sign(event.deltaY) * Number(zoom.input.step));
    zoomAround(getPointerPosition(event, picture));
  });
  picture.addEventListener('keydown', (event) => {
    const step = PAN_STEPS[event.key];
    if (!step || event.target !== picture || scale === 1) return;
    event.preventDefault();
    panTo(offset[0] + step[0], offset[1] + step[1]);
  });
  updateStyle();
  return {
    reset() {
      zoom.set(1);
      zoomAround([0, 0]);
    },
  };
}
