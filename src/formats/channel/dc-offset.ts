/** The approximate number of traces per frame that offset detection samples. */
const PROBED_TRACE_COUNT = 32;
/** The ratio of the power at 0 Hz to the mean spectral power. It is 1 for white noise, and near 0 for band-pass echoes. */
const MAX_DC_POWER_RATIO = 4;

function computeMean(trace: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < trace.length; index++) sum += trace[index] as number;
  return sum / trace.length;
}

function hasDcOffset(frame: Float32Array, sampleCount: number): boolean {
  const stride = sampleCount * (Math.floor(frame.length / sampleCount / PROBED_TRACE_COUNT) | 1);
  let [dcPower, variance] = [0, 0];
  for (let start = 0; start < frame.length; start += stride) {
    const trace = frame.subarray(start, start + sampleCount);
    const mean = computeMean(trace);
    dcPower += sampleCount * mean ** 2;
    for (let index = 0; index < sampleCount; index++) variance += ((trace[index] as number) - mean) ** 2 / sampleCount;
  }
  return dcPower > MAX_DC_POWER_RATIO * variance;
}

/**
 * Returns a copy of an RF frame with `sampleCount` samples per trace. If the frame has a DC offset, such as the
 * mid-scale of an unsigned converter, each trace's mean is subtracted: the step at both ends of the record would
 * otherwise be imaged as an echo.
 */
export function removeDcOffset(frame: Float32Array, sampleCount: number): Float32Array<ArrayBuffer> {
  const result = new Float32Array(frame);
  if (!hasDcOffset(frame, sampleCount)) return result;
  for (let start = 0; start < result.length; start += sampleCount) {
    const trace = result.subarray(start, start + sampleCount);
    const mean = computeMean(trace);
    for (let index = 0; index < sampleCount; index++) (trace[index] as number) -= mean;
  }
  return result;
}
