// Float64 channel data computed directly from the Rayleigh integral, with each element divided into small patches that
// act as point sources. It shares no geometry, pulse or quadrature code with the simulator.

const PATCHES_PER_WAVELENGTH = 24;
const BINS_PER_WAVELENGTH = 100;

/** In place, without the 1 / n. */
function computeInverseFft(re, im) {
  const n = re.length;
  for (let i = 1, j = 0; i < n; i++) {
    let bit = n >> 1;
    for (; j & bit; bit >>= 1) j ^= bit;
    j ^= bit;
    if (i < j) [re[i], re[j], im[i], im[j]] = [re[j], re[i], im[j], im[i]];
  }
  for (let half = 1; half < n; half *= 2) {
    const [stepRe, stepIm] = [Math.cos(Math.PI / half), Math.sin(Math.PI / half)];
    for (let k = 0, wRe = 1, wIm = 0; k < half; k++) {
      for (let a = k; a < n; a += 2 * half) {
        const tRe = wRe * re[a + half] - wIm * im[a + half];
        const tIm = wRe * im[a + half] + wIm * re[a + half];
        re[a + half] = re[a] - tRe;
        im[a + half] = im[a] - tIm;
        re[a] += tRe;
        im[a] += tIm;
      }
      const next = wRe * stepRe - wIm * stepIm;
      wIm = wRe * stepIm + wIm * stepRe;
      wRe = next;
    }
  }
}

const createSpectrum = (length) => ({ re: new Float64Array(length), im: new Float64Array(length) });

/** Adds an impulse at `timeUs`, multiplied at each frequency bin by `decay ** bin` and by `computeLoss(bin)`. */
function addImpulse({ re, im }, stepMHz, timeUs, weight, { decay = 1, computeLoss } = {}) {
  const angle = -2 * Math.PI * stepMHz * timeUs;
  const [stepRe, stepIm] = [decay * Math.cos(angle), decay * Math.sin(angle)];
  for (let k = 0, wRe = weight, wIm = 0; k < re.length; k++) {
    const gain = computeLoss ? computeLoss(k) : 1;
    re[k] += gain * wRe;
    im[k] += gain * wIm;
    const next = wRe * stepRe - wIm * stepIm;
    wIm = wRe * stepIm + wIm * stepRe;
    wRe = next;
  }
}

function addProduct(sum, a, b, weight = 1) {
  for (let k = 0; k < sum.re.length; k++) {
    sum.re[k] += weight * (a.re[k] * b.re[k] - a.im[k] * b.im[k]);
    sum.im[k] += weight * (a.re[k] * b.im[k] + a.im[k] * b.re[k]);
  }
  return sum;
}

const multiplySpectra = (a, b) => addProduct(createSpectrum(a.re.length), a, b);

/** The pulse as (time, value x time step) pairs, centred on zero. */
function samplePulse(pulse) {
  if (pulse.kind === 'sampled') {
    const power = pulse.samples.map((value) => value ** 2);
    const centre = power.reduce((sum, value, index) => sum + value * index, 0) / power.reduce((a, b) => a + b);
    return pulse.samples.map((value, index) => [(index - centre) / pulse.samplingMHz, value / pulse.samplingMHz]);
  }
  const sigmaUs = Math.sqrt(2 * Math.LN2) / (Math.PI * pulse.centerMHz * (pulse.bandwidthPercent / 100));
  const omega = 2 * Math.PI * pulse.centerMHz;
  const computeImpulseResponse = (t) =>
    (Math.cos(omega * t) - Math.exp(-((omega * sigmaUs) ** 2) / 2)) * Math.exp(-((t / sigmaUs) ** 2) / 2);
  const stepUs = 1 / (64 * pulse.centerMHz);
  const createSampleTimes = (count) => Array.from({ length: 2 * count }, (_, index) => (index + 0.5 - count) * stepUs);
  const times = createSampleTimes(Math.ceil((5 * sigmaUs) / stepUs) + 32 * (pulse.cycles ?? 0));
  if (pulse.kind === 'gaussian') return times.map((t) => [t, computeImpulseResponse(t) * stepUs]);
  const gain = times.reduce((sum, t) => sum + computeImpulseResponse(t) * Math.cos(omega * t), 0);
  const drive = createSampleTimes(32 * pulse.cycles).map((t, index) => [t, Math.floor(index / 32) % 2 ? -1 : 1]);
  return times.map((t) => [
    t,
    (drive.reduce((sum, [driveTimeUs, sign]) => sum + sign * computeImpulseResponse(t - driveTimeUs), 0) / gain) *
      stepUs,
  ]);
}

function computeElementResponse({ probe, medium }, element, [x, y, z], { length, stepMHz, wavelengthMm }) {
  const arcMm = (element - (probe.elements - 1) / 2) * probe.pitchMm;
  const tilt = probe.radiusMm ? arcMm / probe.radiusMm : 0;
  const [cx, cz] = probe.radiusMm
    ? [probe.radiusMm * Math.sin(tilt), probe.radiusMm * (Math.cos(tilt) - 1)]
    : [arcMm, 0];
  const normalDistance = (x - cx) * Math.sin(tilt) + (z - cz) * Math.cos(tilt);
  const [columnCount, rowCount] = [probe.widthMm, probe.heightMm].map((side) =>
    Math.ceil((side * PATCHES_PER_WAVELENGTH) / wavelengthMm),
  );
  const binMm = wavelengthMm / BINS_PER_WAVELENGTH;

  // Patches whose paths are nearly equal are pooled, keeping their mean path and mean distance.
  const bins = new Map();
  const createBin = () => ({ weight: 0, path: 0, distance: 0 });
  const getRowOffset = (j) => ((j + 0.5) / rowCount - 0.5) * probe.heightMm;
  const lensPaths = Array.from({ length: rowCount }, (_, j) =>
    probe.elevationFocusMm ? Math.hypot(probe.elevationFocusMm, getRowOffset(j)) - probe.elevationFocusMm : 0,
  );
  for (let i = 0; i < columnCount && normalDistance >= 0; i++) {
    const u = ((i + 0.5) / columnCount - 0.5) * probe.widthMm;
    const inPlaneSquared = (x - cx - u * Math.cos(tilt)) ** 2 + (z - cz + u * Math.sin(tilt)) ** 2;
    for (let j = 0; j < rowCount; j++) {
      const distance = Math.sqrt(inPlaneSquared + (y - getRowOffset(j)) ** 2);
      const path = distance - lensPaths[j];
      const weight =
        ((probe.baffle === 'soft' ? normalDistance / distance : 1) * probe.widthMm * probe.heightMm) /
        (columnCount * rowCount * 2 * Math.PI * distance);
      const key = Math.round(path / binMm);
      const bin = bins.getOrInsertComputed(key, createBin);
      bin.weight += weight;
      bin.path += weight * path;
      bin.distance += weight * distance;
    }
  }
  const response = createSpectrum(length);
  const nepersPerMm = Array.from(
    { length },
    (_, k) => (medium.attenuationDbCmMHz * (k * stepMHz) ** medium.attenuationPower) / 86.859,
  );
  for (const { weight, path, distance } of bins.values()) {
    const computeLoss = (k) => Math.exp((-nepersPerMm[k] * distance) / weight);
    // Attenuation that is linear in frequency is a geometric sequence, which needs no exponential per bin.
    const loss = medium.attenuationPower === 1 ? { decay: computeLoss(1) } : { computeLoss };
    addImpulse(response, stepMHz, path / weight / (medium.soundSpeedMS / 1000), weight, loss);
  }
  return response;
}

function createSpectralModel({ setup, acquisition, emitters }, durationUs) {
  const { samplingMHz, centerMHz } = acquisition;
  const size = 2 ** Math.ceil(Math.log2(durationUs * samplingMHz));
  const stepMHz = samplingMHz / size;
  const topMHz = setup.pulse.kind === 'sampled' ? setup.pulse.samplingMHz / 2 : 2.3 * centerMHz;
  const grid = {
    size,
    stepMHz,
    length: Math.floor(topMHz / stepMHz),
    wavelengthMm: setup.medium.soundSpeedMS / 1000 / centerMHz,
  };
  const pulse = createSpectrum(grid.length);
  for (const [timeUs, weight] of samplePulse(setup.pulse)) addImpulse(pulse, stepMHz, timeUs, weight);

  const createResponseGetter = (point) => {
    const known = [];
    return (element) => {
      known[element] ??= computeElementResponse(setup, element, point, grid);
      return known[element];
    };
  };
  const computeIncidentField = (transmit, getResponse, offsetUs) => {
    const field = createSpectrum(grid.length);
    for (const { element, delayUs, weight } of emitters[transmit]) {
      const delay = createSpectrum(grid.length);
      addImpulse(delay, stepMHz, delayUs + offsetUs, weight);
      addProduct(field, delay, getResponse(element));
    }
    return multiplySpectra(field, pulse);
  };
  return { ...grid, createResponseGetter, computeIncidentField };
}

/**
 * `[transmit][channel][sample]` for a transmit plan, from (x, y, z, amplitude) scatterers that lie within its record.
 */
export function computeRayleighChannelData(plan, scatterers) {
  const { setup, acquisition } = plan;
  const { transmits, channels, samples, samplingMHz } = acquisition;
  // Long enough that no late echo wraps round into the record.
  const paddingUs = 10 + (3 * setup.probe.elements * setup.probe.pitchMm) / (setup.medium.soundSpeedMS / 1000);
  const { size, length, stepMHz, createResponseGetter, computeIncidentField } = createSpectralModel(
    plan,
    samples / samplingMHz + paddingUs,
  );
  const offsetUs = setup.probe.lensDelayUs + setup.pulse.peakDelayUs - setup.receive.startUs;
  const responses = scatterers.map(createResponseGetter);

  const data = new Float64Array(transmits.length * channels * samples);
  for (const [transmit, { firstReceiver }] of transmits.entries()) {
    const fields = responses.map((getResponse) => computeIncidentField(transmit, getResponse, offsetUs));
    for (let channel = 0; channel < channels; channel++) {
      const echo = createSpectrum(length);
      for (const [index, field] of fields.entries())
        addProduct(echo, field, responses[index](firstReceiver + channel), scatterers[index][3]);
      const { re, im } = createSpectrum(size);
      for (let k = 0; k < length; k++) {
        re[k % size] += (k === 0 ? 1 : 2) * stepMHz * echo.re[k];
        im[k % size] += 2 * stepMHz * echo.im[k];
      }
      computeInverseFft(re, im);
      data.set(re.subarray(0, samples), (transmit * channels + channel) * samples);
    }
  }
  return data;
}

/** The root of the time integral of one transmit's squared field, at each (x, y, z). */
export function computeRayleighBeam(plan, transmit, points) {
  const { stepMHz, createResponseGetter, computeIncidentField } = createSpectralModel(plan, 25);
  return points.map((point) => {
    const { re, im } = computeIncidentField(transmit, createResponseGetter(point), 0);
    return Math.sqrt(2 * stepMHz * re.reduce((sum, value, k) => sum + value ** 2 + im[k] ** 2, 0));
  });
}
