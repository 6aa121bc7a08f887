// The delays that zea's files leave to the reader: the pulse's time to peak, and the lens.
import { createArray } from '../../util/math.ts';
import { type Container, readNumber, readNumbers, readOptionalNumber, readOptionalNumbers } from '../arrays.ts';

const WAVEFORM_SAMPLING_MHZ = 250;
/** The radius of the Hilbert transformer, in samples. It spans several periods of any imaging pulse. */
const HILBERT_RADIUS = 1024;

/** Returns the time of the maximum of a waveform's envelope. */
function findPeakTimeUs(waveform: number[]): number {
  const powers = waveform.map((value, index) => {
    let quadrature = 0;
    for (let lag = 1; lag < Math.min(HILBERT_RADIUS, waveform.length); lag += 2)
      quadrature += ((lag > index ? 0 : (waveform[index - lag] as number)) - (waveform[index + lag] ?? 0)) / lag;
    return value ** 2 + ((2 * quadrature) / Math.PI) ** 2;
  });
  return (
    powers.reduce((best, power, index) => (power > (powers[best] as number) ? index : best), 0) / WAVEFORM_SAMPLING_MHZ
  );
}

/** Returns each transmit's time to peak from `waveforms_two_way`, or undefined if the file has none. */
export function readPeakTimesUs(file: Container, scanPath: string, transmitCount: number): number[] | undefined {
  const path = `${scanPath}/waveforms_two_way`;
  const [values, length = 1] = [readOptionalNumbers(file, path), file.getArray(path)?.shape.at(-1)];
  // Older files have a group of waveforms, and an index into it for each transmit.
  const waveforms =
    values.length > 0
      ? createArray(values.length / length, (row) => values.slice(row * length, (row + 1) * length))
      : file
          .listChildren(path)
          .toSorted()
          .map((name) => readNumbers(file, `${path}/${name}`));
  if (waveforms.length === 0) return undefined;
  const indices = readOptionalNumbers(file, `${scanPath}/tx_waveform_indices`);
  const peaksUs = new Map<string, number>();
  return createArray(transmitCount, (transmit) => {
    const waveform = waveforms[waveforms.length === 1 ? 0 : (indices[transmit] ?? transmit)];
    if (!waveform) throw new Error(`waveforms_two_way has no waveform for transmit ${transmit}`);
    return peaksUs.getOrInsertComputed(waveform.join(), () => findPeakTimeUs(waveform));
  });
}

/**
 * Returns the two-way delay that the lens adds at normal incidence, and how far its refraction moves the elements'
 * apparent positions towards the medium. That paraxial model needs no ray tracing for each pixel.
 */
export function readLens(file: Container, scanPath: string, mmPerUs: number) {
  const parent = ['probe', scanPath].find((path) => readOptionalNumber(file, `${path}/lens_thickness`));
  if (parent) {
    const thicknessMm = 1000 * readNumber(file, `${parent}/lens_thickness`);
    const lensMmPerUs = readNumber(file, `${parent}/lens_sound_speed`) / 1000;
    if (!(thicknessMm > 0 && thicknessMm < 50 && lensMmPerUs >= 0.1))
      throw new Error(`a lens of ${thicknessMm} mm at ${1000 * lensMmPerUs} m/s is implausible; check its units`);
    return {
      delayUs: 2 * thicknessMm * (1 / lensMmPerUs - 1 / mmPerUs),
      shiftMm: thicknessMm * (1 - lensMmPerUs / mmPerUs),
    };
  }
  // Older files keep Verasonics' one-way delay, in periods.
  const periods = readOptionalNumber(file, `${scanPath}/lens_correction`);
  return { delayUs: periods ? (2e6 * periods) / readNumber(file, `${scanPath}/center_frequency`) : 0, shiftMm: 0 };
}
