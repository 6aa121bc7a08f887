// End-to-end commands, file to file. Times include starting Node and the adapter, compiling, masking and codecs.
import { type ExecFileException, execFile } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import type { Image } from '../src/data/image.ts';
import type { StackReader } from '../src/data/stack.ts';
import { renderUniform } from '../src/eval/test-phantoms.ts';
import { encodePng } from '../src/formats/images/png-codec.ts';
import { writeImage } from '../src/node/index.ts';
import { createStackFile } from '../src/node/stack-files.ts';
import { createArray } from '../src/util/math.ts';
import { convertToGrey, createImageStack, makeScreen } from '../tests/support/screens.js';
import { SHORT_ARRAY } from './inputs.ts';
import { createWallTimer } from './measure.ts';
import { renderBScan } from './oct-cases.ts';
import { PEAK_MEMORY_PRELOAD_URL, parsePeakMiB } from './peak-memory.ts';
import { createSampleScan } from './sample-scan.ts';
import {
  requireBoundedMemory,
  requireCpuTime,
  requireH100Time,
  requireLinearScaling,
  requireMaxSlowdown,
} from './targets.ts';
import type { BenchmarkCase, CaseContext, PrepareJob, Size } from './types.ts';

const NODE_ARGS = ['--import', PEAK_MEMORY_PRELOAD_URL, resolve('dist/cli/main.js')];

/** Runs `commandLine` in the row's temporary directory, and returns its peak memory in MiB. */
async function runCommand({ temporaryDirectory, deviceChoice, timeoutMs }: CaseContext, commandLine: string) {
  const args = [...NODE_ARGS, ...commandLine.split(' '), ...(deviceChoice ? ['--device', deviceChoice] : [])];
  // The command times out before its worker does, so that no orphan process slows later rows.
  const timeout = Math.max(Math.round(0.9 * timeoutMs - performance.now()), 1);
  const options = { cwd: temporaryDirectory, timeout, killSignal: 'SIGKILL' } as const;
  const { stderr } = await promisify(execFile)(process.execPath, args, options).catch((error: ExecFileException) => {
    throw new Error(`"${commandLine}" ended with ${error.signal ?? `code ${error.code}`}: ${error.stderr}`);
  });
  return parsePeakMiB(stderr);
}

/** Writes a command's input files, and returns a description of their size. */
type InputWriter = (resolvePath: (name: string) => string, context: CaseContext) => string | Promise<string>;

const prepareCommand =
  (commandLine: string, writeInput: InputWriter): PrepareJob =>
  async (context) => {
    const resolvePath = (name: string) => join(context.temporaryDirectory, name);
    const size = await writeInput(resolvePath, context);
    let peakMiB: number | undefined;
    const timeCommand = createWallTimer(async () => {
      peakMiB = await runCommand(context, commandLine);
    });
    return {
      size,
      timing: 'cold',
      skipProfile: true,
      getExtraResults: () => ({ peakMiB }),
      run() {
        rmSync(resolvePath('out'), { recursive: true, force: true });
        mkdirSync(resolvePath('out'));
        return timeCommand();
      },
    };
  };

async function writePng(path: string, image: Image): Promise<string> {
  await writeImage(path, image);
  return `${image.width} × ${image.height}`;
}

const createScanWriter =
  (width: number, height: number): InputWriter =>
  (resolvePath) =>
    writePng(resolvePath('in.png'), createSampleScan(width, height));

const writeOctScan: InputWriter = async (resolvePath, { device }) =>
  writePng(resolvePath('in.png'), await renderBScan(device));

/** Generated screens repeat with this period, like a cardiac cycle. */
const CYCLE_FRAME_COUNT = 30;

/** A scanner's grey screen with a sector, text, calipers and an ECG. */
const renderScreen = (frame: number, [width, height]: Size): Image =>
  convertToGrey(makeScreen({ width, height, frame }));

/** 800 x 600, with each side divided by `softwareDivisor` on a software adapter. */
const getScreenSize = ({ isSoftware }: CaseContext, softwareDivisor: number): Size =>
  isSoftware ? [800 / softwareDivisor, 600 / softwareDivisor] : [800, 600];

async function writeStack(path: string, stack: StackReader): Promise<void> {
  await using writer = await createStackFile(path, stack.info, { description: 'A benchmark' });
  for await (const frame of stack.frames()) await writer.append(frame);
  await writer.finish();
}

const createCineWriter =
  (frameCount: number, name = 'in.dcm'): InputWriter =>
  async (resolvePath, context) => {
    const size = getScreenSize(context, 2);
    const cycle = createArray(CYCLE_FRAME_COUNT, (frame) => renderScreen(frame, size));
    await writeStack(
      resolvePath(name),
      createImageStack(createArray(frameCount, (frame) => cycle[frame % CYCLE_FRAME_COUNT])),
    );
    return size.join(' × ');
  };

/** A volume with cubic voxels, which is resliced and filtered in two planes. */
const writeVolume: InputWriter = async (resolvePath, { isSoftware }) => {
  const sidePx = isSoftware ? 128 : 256;
  const { data } = createSampleScan(2 * sidePx, sidePx);
  const slices = createArray(sidePx, (slice) => ({
    ...{ width: sidePx, height: sidePx, channels: 1 },
    data: Uint8Array.from({ length: sidePx ** 2 }, (_, pixel) => data[2 * pixel - (pixel % sidePx) + slice] as number),
  }));
  const geometry = { spacingMm: { x: 0.5, y: 0.5 }, extraAxes: [{ size: sidePx, kind: 'space', step: 0.5 }] };
  await writeStack(resolvePath('in.nrrd'), createImageStack(slices, geometry));
  return `${sidePx} × ${sidePx} × ${sidePx}`;
};

const createPngDirectoryWriter =
  (fileCount: number): InputWriter =>
  (resolvePath, context) => {
    const size = getScreenSize(context, 4);
    const pngs = createArray(CYCLE_FRAME_COUNT, (frame) => encodePng(renderScreen(frame, size)));
    mkdirSync(resolvePath('in'));
    for (let index = 0; index < fileCount; index++)
      writeFileSync(resolvePath(`in/${index}.png`), pngs[index % CYCLE_FRAME_COUNT]);
    return size.join(' × ');
  };

const writeSetup: InputWriter = (resolvePath) => {
  writeFileSync(resolvePath('setup.json'), JSON.stringify(SHORT_ARRAY));
  writeFileSync(resolvePath('points.csv'), 'x_mm,y_mm,z_mm,amplitude\n0,0,20,1\n');
  return '16 elements, 1 plane wave';
};

const writeRecording: InputWriter = async (resolvePath, context) => {
  const size = writeSetup(resolvePath, context);
  await runCommand(context, 'simulate --setup setup.json --scatterers points.csv -o in.uff');
  return size;
};

const writeInstances: InputWriter = async (resolvePath, { device }) => {
  for (const index of [0, 1, 2])
    await writeImage(resolvePath(`in/scene-${index}.png`), (await renderUniform(device, index, [250, 193])).image);
  return '3 × 250 × 193';
};

/** Reproduces the paper at full size on a GPU, and with `--scale` on a software adapter. */
const prepareReproduction: PrepareJob = (context) =>
  prepareCommand(`reproduce -o out${context.isSoftware ? ' --scale' : ''}`, () =>
    context.isSoftware ? '--scale' : 'full',
  )(context);

const createDespeckleCase = (
  inputName: string,
  extension: string,
  writeInput: InputWriter,
  overrides?: Partial<BenchmarkCase>,
): BenchmarkCase => ({
  name: `despeckle command, ${inputName}`,
  prepare: prepareCommand(`despeckle in${extension} -o out/clean${extension}`, writeInput),
  ...overrides,
});
const formatCineCaseName = (frameCount: number) => `despeckle command, ${frameCount}-frame DICOM`;
const MP4_CASE_NAME = 'despeckle command, 300-frame MP4';
const STILLS_CASE_NAME = 'despeckle command, 100 frames without neighbours';

export const COMMAND_CASES: BenchmarkCase[] = [
  createDespeckleCase('one scan', '.png', createScanWriter(502, 801), { targets: [requireCpuTime(1500)] }),
  createDespeckleCase('large', '.png', createScanWriter(4001, 3003)),
  createDespeckleCase('one screen', '.png', (resolvePath) =>
    writePng(resolvePath('in.png'), renderScreen(0, [800, 600])),
  ),
  createDespeckleCase('30-frame DICOM', '.dcm', createCineWriter(30)),
  createDespeckleCase('300-frame DICOM', '.dcm', createCineWriter(300), {
    targets: [requireLinearScaling(formatCineCaseName(30))],
  }),
  createDespeckleCase('3,000-frame DICOM', '.dcm', createCineWriter(3000), {
    longRunning: 'CPU',
    targets: [requireLinearScaling(formatCineCaseName(300)), requireBoundedMemory(formatCineCaseName(300))],
  }),
  createDespeckleCase('300-frame MP4', '.mp4', createCineWriter(300, 'in.mp4')),
  createDespeckleCase('3,000-frame MP4', '.mp4', createCineWriter(3000, 'in.mp4'), {
    longRunning: 'CPU',
    targets: [requireLinearScaling(MP4_CASE_NAME), requireBoundedMemory(MP4_CASE_NAME)],
  }),
  {
    name: STILLS_CASE_NAME,
    prepare: prepareCommand('despeckle in.dcm -o out/clean.dcm --neighbours none', createCineWriter(100)),
  },
  createDespeckleCase('100 frames with neighbours', '.dcm', createCineWriter(100), {
    targets: [requireMaxSlowdown(STILLS_CASE_NAME, 1.25, 'stills')],
  }),
  createDespeckleCase('volume', '.nrrd', writeVolume),
  createDespeckleCase('100 PNG files', '', createPngDirectoryWriter(100)),
  createDespeckleCase('1,000 PNG files', '', createPngDirectoryWriter(1000), {
    longRunning: 'CPU',
    targets: [requireLinearScaling('despeckle command, 100 PNG files')],
  }),
  {
    name: 'despeckle command, OCT',
    prepare: prepareCommand('despeckle in.png -o out/clean.png --modality oct', writeOctScan),
  },
  { name: 'noise command', prepare: prepareCommand('noise in.png', writeOctScan) },
  {
    name: 'simulate command',
    prepare: prepareCommand('simulate --setup setup.json --scatterers points.csv -o out/rf.uff', writeSetup),
  },
  { name: 'beamform command', prepare: prepareCommand('beamform in.uff -o out/image.png', writeRecording) },
  { name: 'train command', prepare: prepareCommand('train --steps 10 -o out/model.safetensors', () => '10 steps') },
  {
    name: 'evaluate command',
    prepare: prepareCommand('evaluate in -o out/report.html --methods median,bilateral --no-phantoms', writeInstances),
  },
  { name: 'reproduce command', prepare: prepareReproduction, longRunning: true, targets: [requireH100Time(300_000)] },
];
