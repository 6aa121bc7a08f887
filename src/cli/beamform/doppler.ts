import { checkHasEchoes } from '../../beamform/coverage.ts';
import { createDoppler, type Doppler, type Flow } from '../../beamform/doppler/doppler.ts';
import { renderFlow } from '../../beamform/doppler/overlay.ts';
import { type DopplerOptions, dopplerSchema, resolveDoppler } from '../../beamform/doppler/settings.ts';
import { encodeViewPng } from '../../beamform/view-png.ts';
import type { Image } from '../../data/image.ts';
import { formatCount, runWithErrorContext } from '../../data/schema.ts';
import { createDespeckler } from '../../despeckle/despeckler.ts';
import { encodeNpyHeader } from '../../formats/images/npy-codec.ts';
import { writeFileParts } from '../../node/files.ts';
import { viewBytes } from '../../util/bytes.ts';
import { createArray } from '../../util/math.ts';
import { openChosenDevice } from '../adapter.ts';
import { getExtension } from '../options.ts';
import { logMessage, logWarning } from '../output.ts';
import { type BeamformJob, formatView, type JobOutcome } from './job.ts';

const DEFAULT_MAX_ENSEMBLE_FRAMES = 64;

/** Returns the Doppler options, and the first frame of each ensemble that the output holds. */
function planEnsembles({ file, data, imaging, options }: BeamformJob) {
  const { frame: firstFrame = 0, prfHz, wallFilter, clutterRank, averagingMm, nominalFrequency } = options;
  const availableFrames = data.frames - firstFrame;
  if (availableFrames < 1)
    throw new Error(`${file}: --frame must be below the frame count of ${data.frames}, not ${firstFrame}`);
  const frames = options.ensembleFrames ?? Math.min(availableFrames, DEFAULT_MAX_ENSEMBLE_FRAMES);
  if (frames > availableFrames)
    throw new Error(
      `${file}: --ensemble-frames is ${frames}, but there are only ${availableFrames} from frame ${firstFrame} on`,
    );
  const { acquisition } = data;
  const frameRateHz = prfHz ? prfHz / acquisition.transmits.length : (options.frameRateHz ?? acquisition.frameRateHz);
  // A single frame is refused for its frame count instead.
  if (!frameRateHz && frames > 1)
    throw new Error(`${file}: states no pulse repetition frequency; give --prf-hz or --frame-rate-hz`);
  const dopplerOptions: DopplerOptions = {
    ...Object.fromEntries(Object.entries(imaging).filter(([key]) => key in dopplerSchema.shape)),
    ...{ frames, frameRateHz, wallFilter, clutterRank, averagingMm, nominalFrequency },
  };
  const hasAllEnsembles = options.frame === undefined && getExtension(options.output) === '.npy';
  const ensembleCount = hasAllEnsembles ? Math.floor(data.frames / frames) : 1;
  return { dopplerOptions, firstFrames: createArray(ensembleCount, (index) => firstFrame + index * frames) };
}

async function encodeOverlay(device: GPUDevice, { view }: Doppler, flow: Flow, { options }: BeamformJob) {
  const { doppler: mode, flowRangeDb, despeckle: method } = options;
  const background = { ...flow.bmode };
  if (method !== 'none') {
    using despeckler = await createDespeckler(device, { width: view.width, height: view.height, method });
    background.data = await despeckler.run(background.data);
  }
  return encodeViewPng(renderFlow(flow, { mode, flowRangeDb, background }), view);
}

/** Writes a colour image of one ensemble, or the velocity or power maps of consecutive ensembles. */
export async function writeDoppler(job: BeamformJob): Promise<JobOutcome> {
  const { file, data, options } = job;
  const { output } = options;
  const { dopplerOptions, firstFrames } = planEnsembles(job);
  const { frames } = dopplerOptions;
  const { imaging, nyquistVelocityMS } = runWithErrorContext(file, () =>
    resolveDoppler(data.acquisition, dopplerOptions),
  );
  for (const warning of imaging.warnings) logWarning(file, warning);
  const usedFrameCount = frames * firstFrames.length;
  if (options.frame === undefined && usedFrameCount < data.frames)
    logMessage(
      `${file} has ${data.frames} frames. This uses the first ${usedFrameCount}; --frame picks another ensemble.`,
    );

  const device = await openChosenDevice(options);
  using doppler = await createDoppler(device, data.acquisition, dopplerOptions);
  const { view } = doppler;
  async function* encodeParts() {
    const isPng = getExtension(output) === '.png';
    if (!isPng) yield encodeNpyHeader([firstFrames.length, view.height, view.width], 'float32');
    let echoLevels: Image['data'] = new Uint8Array();
    for (const firstFrame of firstFrames) {
      const flow = await doppler.run(createArray(frames, (offset) => data.readFrame(firstFrame + offset)));
      if (flow.bmode.data.some(Boolean)) echoLevels = flow.bmode.data;
      if (isPng) yield encodeOverlay(device, doppler, flow, job);
      else yield viewBytes(options.doppler === 'power' ? flow.powerDb : flow.velocity);
    }
    runWithErrorContext(file, () => checkHasEchoes(echoLevels));
  }
  await writeFileParts(output, encodeParts());

  const ensembles = `${formatCount(firstFrames.length, 'ensemble')} of ${frames} frames`;
  return {
    result: { output, ensembles: firstFrames.length, ensembleFrames: frames, nyquistVelocityMS, ...view },
    text: `${formatView(output, view)}; ${ensembles}, Nyquist velocity ${nyquistVelocityMS.toPrecision(3)} m/s`,
  };
}
