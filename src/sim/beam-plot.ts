import { RUN_CONTROL_RULES } from '../beamform/control-rules.ts';
import { type BMode, createDisplay } from '../beamform/display.ts';
import { createPixelScan, type View } from '../beamform/scan.ts';
import { computeDistance, getSpeedMmPerUs, type ProbeElement } from '../data/acquisition.ts';
import { Emitter } from '../kernels/shaders.generated.ts';
import { computeBeamEnergy, FREQUENCY_RUN } from '../kernels/sim/echo.ts';
import { checkDevice, checkOptions } from '../runtime/arguments.ts';
import { readFloats, runWithBuffers, sliceRegion } from '../runtime/buffers.ts';
import type { RunControl } from '../runtime/control.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { createPlans } from '../runtime/plan.ts';
import { createArray, roundUp, splitIntoChunks } from '../util/math.ts';
import { createElementModel } from './echo/element-model.ts';
import { parseSetup, type SetupSource } from './setup/parse.ts';
import { resolveSetupImaging } from './setup/plan.ts';
import { planTransmits, type TransmitPlan } from './setup/sequence.ts';

export interface BeamPlot extends BMode {
  /** The square root of the pulse energy at each pixel, in amplitude x sqrt(microseconds). */
  field: Float32Array<ArrayBuffer>;
  /** The position and size of the image's pixels. */
  view: View;
}

const PLOT_RANGE_DB = 40;
/** The maximum number of element response evaluations per submission. */
const MAX_SUBMISSION_INTEGRALS = 2 ** 23;

/**
 * Returns frequencies whose period, 1 / `stepMhz`, exceeds the spread of arrival times, which prevents time aliasing.
 */
function computeFrequencyGrid({ setup, pulse, acquisition }: TransmitPlan, emitters: Emitter[]) {
  const endElements = [emitters[0], emitters.at(-1)].map((emitter) => acquisition.elements[emitter?.element ?? 0]) as [
    ProbeElement,
    ProbeElement,
  ];
  const apertureMm = computeDistance(endElements[0].centre, endElements[1].centre) + setup.probe.heightMm / 2;
  const spreadUs = apertureMm / getSpeedMmPerUs(acquisition) + Math.max(...emitters.map(({ delayUs }) => delayUs));
  const stepMhz = 1 / (spreadUs + 2 * pulse.halfDurationUs);
  const firstMhz = pulse.bandMHz[0] + stepMhz / 2;
  const energies = createArray(roundUp((pulse.bandMHz[1] - firstMhz) / stepMhz, FREQUENCY_RUN), (index) => {
    const frequencyMHz = firstMhz + index * stepMhz;
    return 2 * stepMhz * (Math.hypot(...pulse.spectrum(frequencyMHz)) / frequencyMHz) ** 2;
  });
  return { firstMhz, stepMhz, energies: Float32Array.from(energies) };
}

/** The field of one transmit, by default the middle one, over the setup's view. The image spans 40 dB. */
export async function plotBeam(
  device: GPUDevice,
  source: SetupSource,
  transmit?: number,
  control: RunControl = {},
): Promise<BeamPlot> {
  checkDevice(device);
  checkOptions(control, RUN_CONTROL_RULES);
  const { signal, onProgress } = control;
  const plan = planTransmits(parseSetup(source));
  const emitters = plan.emitters[transmit ?? plan.emitters.length >> 1];
  if (!emitters || !Number.isInteger(transmit ?? 0))
    throw new RangeError(`transmit must be from 0 to ${plan.emitters.length - 1}, not ${transmit}`);
  const { view } = resolveSetupImaging(plan);
  const { width, height } = view;
  const { energies, ...grid } = computeFrequencyGrid(plan, emitters);

  return runWithBuffers(device, async (buffers) => {
    const { model, gpu, staging } = await runWithErrorScopes(device, () => ({
      model: createElementModel(buffers, plan),
      gpu: {
        emitters: buffers.uploadStructs(Emitter, emitters),
        energies: buffers.upload(energies),
        field: buffers.allocate(8 * width * height),
      },
      staging: buffers.allocateStaging(8 * width * height),
    }));
    const integralsPerColumn = (height * emitters.length * energies.length) / FREQUENCY_RUN;
    const strips = splitIntoChunks(width, Math.ceil(MAX_SUBMISSION_INTEGRALS / integralsPerColumn)).map(
      ({ first, count }) => [
        computeBeamEnergy(model, { ...view, ...grid, rows: height, firstColumn: first }, gpu, count),
      ],
    );
    for (const [index, strip] of (await createPlans(buffers, strips)).entries()) {
      signal?.throwIfAborted();
      await runWithErrorScopes(device, () => strip.submit());
      if (signal || onProgress) await readFloats(device, sliceRegion(gpu.field, 0, 4), staging);
      onProgress?.((index + 1) / strips.length);
    }

    const settings = {
      view,
      scan: createPixelScan(view),
      gainDbPerCm: 0,
      dynamicRangeDb: PLOT_RANGE_DB,
      compression: 'clipped',
    } as const;
    const [bmode] = await (await createDisplay(buffers, settings, gpu.field, 1))();
    const values = await readFloats(device, gpu.field, staging);
    const field = new Float32Array(width * height).map(
      (_, index) => values[2 * ((index % width) * height + Math.floor(index / width))] as number,
    );
    return { ...(bmode as BMode), field, view };
  });
}
