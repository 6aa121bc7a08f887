export const getElement = <Kind extends HTMLElement = HTMLElement>(id: string) => document.getElementById(id) as Kind;

/** Sets the text of `element` only if it differs, because a screen reader announces every write to a live region. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

export interface Slider {
  readonly input: HTMLInputElement;
  readonly value: number;
  /** Sets the value, clamped to the input's range and rounded to its step, without calling `onInput`. */
  set(value: number): void;
}

/** Wraps the range input `id`, and displays its value in its `output` element, if it has one. */
export function createSlider(id: string, onInput: () => void): Slider {
  const input = getElement<HTMLInputElement>(id);
  const output = document.querySelector<HTMLOutputElement>(`output[for="${id}"]`);
  // Screen readers already announce the input's value, and would announce the output on every frame of playback.
  output?.setAttribute('aria-live', 'off');
  const showValue = () => output?.replaceChildren(input.value + (output.dataset.unit ?? ''));
  input.addEventListener('input', () => {
    showValue();
    onInput();
  });
  showValue();
  return {
    input,
    get value() {
      return input.valueAsNumber;
    },
    set(value) {
      input.valueAsNumber = value;
      showValue();
    },
  };
}

/** A position as fractions of an element's width and height. */
export type Point = [x: number, y: number];

export function getPointerPosition({ clientX, clientY }: MouseEvent, element: Element): Point {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

/**
 * Calls `startDrag` when the primary button is pressed in `element`, and the function that it returns for each move
 * until the release. A release without a move counts as one move.
 */
export function addDragListener(
  element: HTMLElement,
  startDrag: (start: Point, target: Element) => (position: Point) => void,
): void {
  element.addEventListener('pointerdown', (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    const onMove = startDrag(getPointerPosition(event, element), event.target as Element);
    const controller = new AbortController();
    const { signal } = controller;
    element.setPointerCapture(event.pointerId);
    // Where a touch can scroll, vertical moves precede the browser's `pointercancel`, and are not a drag.
    const canScroll = event.pointerType === 'touch' && getComputedStyle(event.target as Element).touchAction !== 'none';
    function reportMove(move: PointerEvent): void {
      const isVertical = Math.abs(move.clientY - event.clientY) > Math.abs(move.clientX - event.clientX);
      if (move.pointerId === event.pointerId && !(canScroll && isVertical)) onMove(getPointerPosition(move, element));
    }
    element.addEventListener('pointermove', reportMove, { signal });
    element.addEventListener('pointerup', reportMove, { signal });
    element.addEventListener('lostpointercapture', () => controller.abort(), { signal });
  });
}

/**
 * Returns a function that runs `task`, which must not reject. Calls made while it runs are coalesced into one further
 * run. `element` is `aria-busy` until the last run ends.
 */
export function coalesceCalls(element: HTMLElement, task: () => Promise<void>): () => Promise<void> {
  let [isRunning, isStale] = [false, false];
  return async () => {
    isStale = true;
    if (isRunning) return;
    [isRunning, element.ariaBusy] = [true, 'true'];
    while (isStale) {
      isStale = false;
      await task();
    }
    [isRunning, element.ariaBusy] = [false, 'false'];
  };
}
