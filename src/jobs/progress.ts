export interface JobProgress {
  done: number;
  total: number;
  secondsLeft: number | undefined;
}

/** Extrapolates linearly from the work completed since `startMs`. Returns undefined until some work is complete. */
export const estimateSecondsLeft = (startMs: number, completedWork: number, totalWork: number) =>
  completedWork > 0 ? ((performance.now() - startMs) / 1000) * (totalWork / completedWork - 1) : undefined;
