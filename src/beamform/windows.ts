/** Apodization windows. Each is 1 up to the fraction `flat` of its half width, then falls as a cosine to `pedestal`. */
export const WINDOWS = {
  rect: { flat: 0, pedestal: 1 },
  hamming: { flat: 0, pedestal: 0.08 },
  hann: { flat: 0, pedestal: 0 },
  tukey: { flat: 0.5, pedestal: 0 },
};

export type WindowName = keyof typeof WINDOWS;

export const WINDOW_NAMES = Object.keys(WINDOWS) as WindowName[];

/** `position` runs from -1 to 1. */
export function evaluateWindow(name: WindowName, position: number): number {
  const { flat, pedestal } = WINDOWS[name];
  const taper = Math.cos((Math.PI * Math.max(Math.abs(position) - flat, 0)) / (1 - flat));
  return pedestal + ((1 - pedestal) * (1 + taper)) / 2;
}
