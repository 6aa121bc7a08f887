// Scalar functions that the acoustic and OCT references share.
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The weight of a sample at the distance `d`, from 0 to 2 samples. */
export const computeCatmullRomWeight = (d) =>
  d < 1 ? 1.5 * d ** 3 - 2.5 * d ** 2 + 1 : -0.5 * d ** 3 + 2.5 * d ** 2 - 4 * d + 2;
