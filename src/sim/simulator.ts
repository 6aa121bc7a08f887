import { bindChannelSpan, type ChannelSpan } from '../beamform/channel-span.ts';
import { RUN_CONTROL_RULES } from '../beamform/control-rules.ts';
import { type BMode, createDisplay } from '../beamform/display.ts';
import { computeViewCentre, type View } from '../beamform/scan.ts';
import { createSummation, estimateSummationCost } from '../beamform/summation.ts';
import { type Acquisition, countTransmitValues } from '../data/acquisition.ts';
import type { Image } from '../data/image.ts';
import { type EchoTuning, getEchoTuning } from '../kernels/sim/echo.ts';
import {
  checkDevice,
  checkOptions,
  createIntegerRule,
  createNumberRule,
  createObjectRule,
  OBJECT,
  type OptionRules,
  type Rule,
} from '../runtime/arguments.ts';
import { buildWithBuffers, readFloatsInto, sliceRegion } from '../runtime/buffers.ts';
import { readCapabilities } from '../runtime/capabilities.ts';
import type { RunControl } from '../runtime/control.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { type Destroyable, Lifetime } from '../runtime/lifetime.ts';
import type { Pass } from '../runtime/passes.ts';
import { createPlansSync, type Plan } from '../runtime/plan.ts';
import { BufferPool } from '../util/buffer-pool.ts';
import { memoizeAsync } from '../util/memoize.ts';
import { createEchoEngine } from './echo/engine.ts';
import { PendingPasses } from './pending-passes.ts';
import { createEchogenicityMap } from './phantom/echogenicity.ts';
import { createPhantomGenerator, deriveRandomKey, type PhantomId } from './phantom/generator.ts';
import { copyScatterers, type Scatterers } from './scatterer-input.ts';
import type { SetupSource } from './setup/parse.ts';
import { completeSetupImaging, planSetup, resolveSetupImaging } from './setup/plan.ts';
import type { Setup } from './setup/schema.ts';

export interface SimulatorOptions {
  /** An echogenicity image, scaled to the phantom's extent. It replaces the random inclusions. */
  picture?: Image;
  tuning?: EchoTuning;
}

/** The `PhantomId` fields also seed the electronic noise. */
export type RunOptions = PhantomId & RunControl;

/** Simulates one setup. Each call takes its scatterers from an array or from a GPU buffer. */
export interface Simulator extends Destroyable {
  setup: Setup;
  acquisition: Acquisition;
  view: View;
  /** The GPU work of the last batch of scatterers and of one chunk of transmits; for profiling. */
  plans: readonly Plan[];
  /** The scatterers of one instance of one of the setup's phantoms. */
  phantom(id?: PhantomId): Promise<Float32Array<ArrayBuffer>>;
  /** 255 on that phantom's reflecting surfaces, else 0. */
  interfaces(id?: PhantomId): Promise<Image>;
  /** One frame of RF, as `[transmit][channel][sample]`. */
  channelData(scatterers: Scatterers, options?: RunOptions): Promise<Float32Array<ArrayBuffer>>;
  /**
   * White is the echo of one scatterer of `whiteAmplitude` at the centre of the view or, by default, the image's peak.
   */
  bmode(scatterers: Scatterers, options?: RunOptions & { whiteAmplitude?: number }): Promise<BMode>;
  /**
   * Sums these scatterers' echoes on the GPU, for bound passes to read; `channelData` and `bmode` do so too. The host
   * sorts them, and submits the work in batches. It rejects while a bound pass is encoded but not yet submitted.
   */
  load(scatterers: Scatterers, options?: RunOptions): Promise<void>;
  /** Plans the synthesis of every transmit from the last loaded scatterers, into the caller's buffer as f32. */
  bind(options: { output: Omit<ChannelSpan, 'format'> }): Pass;
  /** Frees its memory, and that of its passes. */
  destroy(): void;
}

const INDEX = createIntegerRule(0, Number.MAX_SAFE_INTEGER);
const PHANTOM_ID_RULES: OptionRules<PhantomId> = { seed: INDEX, phantom: INDEX, instance: INDEX };
const RUN_RULES: OptionRules<RunOptions> = { ...PHANTOM_ID_RULES, ...RUN_CONTROL_RULES };
const BMODE_RULES = { ...RUN_RULES, whiteAmplitude: createNumberRule(0, Infinity) };
const SIMULATOR_RULES: OptionRules<SimulatorOptions> = {
  picture: OBJECT,
  tuning: createObjectRule('an EchoTuning', 'batchBytes'),
};

/** Plans the simulation of one setup on the caller's device. */
export async function createSimulator(
  device: GPUDevice,
  source: SetupSource,
  options: SimulatorOptions = {},
): Promise<Simulator> {
  checkDevice(device);
  checkOptions(options, SIMULATOR_RULES);
  const plan = planSetup(source);
  const { setup, acquisition } = plan;
  // Channel data needs no image, so the image's size and depth are checked on first use.
  const settings = completeSetupImaging(plan);
  const { view } = settings;
  const { picture, tuning = getEchoTuning(readCapabilities(device).software) } = options;
  const echogenicity = picture && createEchogenicityMap(picture, setup.phantom.pictureRangeDb);

  return buildWithBuffers(device, async (buffers) => {
    const engine = await createEchoEngine(buffers, plan, tuning, estimateSummationCost(acquisition, settings));
    const { output } = engine;
    const lifetime = new Lifetime(device, 'simulator', buffers);
    const scattererCopies = new BufferPool();
    const getGenerator = memoizeAsync(() => createPhantomGenerator(buffers, setup, view, echogenicity));
    const pendingPasses = await runWithErrorScopes(device, () => new PendingPasses(buffers));
    const getStaging = memoizeAsync(() =>
      runWithErrorScopes(device, () => buffers.allocateStaging(output.data.sizeBytes)),
    );
    const getImager = memoizeAsync(async () => {
      const summation = await createSummation(output, resolveSetupImaging(plan));
      return { summation, renderImages: await createDisplay(buffers, settings, summation.iq, 1) };
    });

    async function loadScatterers(scatterers: Float32Array, run: RunOptions): Promise<void> {
      await pendingPasses.checkSubmitted();
      await engine.loadScatterers(scatterers, deriveRandomKey('noise', run), run);
    }
    /** Validates and copies the arguments at once, since `task` waits for earlier calls. */
    async function enqueueRun<Options extends RunOptions, Result>(
      [scatterers, run = {} as Options]: [Scatterers, Options?],
      task: (scatterers: Float32Array, run: Options) => Promise<Result>,
      rules: Record<string, Rule> = RUN_RULES,
    ): Promise<Result> {
      checkOptions(run, rules);
      const [scatterersCopy, runCopy] = [copyScatterers(device, scatterers, scattererCopies), { ...run }];
      // The copy may reject before its call starts, which must not count as an unhandled rejection.
      scatterersCopy.catch(() => {});
      return lifetime.runExclusiveCall(async () => {
        const values = await scatterersCopy;
        return task(values, runCopy).finally(() => scattererCopies.releaseBuffer(values.buffer));
      });
    }
    async function enqueueDraw<Result>(task: (id: PhantomId) => Promise<Result>, id: PhantomId = {}): Promise<Result> {
      // A caller may pass one object to both `phantom` and `bmode`.
      checkOptions(id, BMODE_RULES, [], 'id');
      const idCopy = { ...id };
      return lifetime.runExclusiveCall(() => task(idCopy));
    }
    async function formImage(whiteEnvelope?: number): Promise<BMode> {
      const { summation, renderImages } = await getImager();
      await summation.sumTransmits(engine.submitTransmits);
      return (await renderImages(whiteEnvelope))[0] as BMode;
    }
    const getUnitEnvelope = memoizeAsync(async () => {
      // Large enough that the electronic noise is negligible.
      const amplitude = 1e9;
      const [x, z] = computeViewCentre(view);
      await loadScatterers(Float32Array.of(x, 0, z, amplitude), {});
      const { peak } = await formImage();
      if (!(peak > 0))
        throw new Error(
          `whiteAmplitude cannot set the grey scale: the centre of the view (x = ${x} mm, z = ${z} mm) gives no echo`,
        );
      return peak / amplitude;
    });

    return {
      ...structuredClone({ setup, acquisition, view }),
      plans: engine.plans,
      phantom: (phantomId) => enqueueDraw(async (id) => (await getGenerator()).generateScatterers(id), phantomId),
      interfaces: (phantomId) => enqueueDraw(async (id) => (await getGenerator()).renderInterfaces(id), phantomId),
      channelData: (...args) =>
        enqueueRun(args, async (scatterers, run) => {
          await loadScatterers(scatterers, run);
          const values = countTransmitValues(acquisition);
          const frame = new Float32Array(acquisition.transmits.length * values);
          for (const chunk of output.chunks) {
            await output.processChunk(chunk, engine.submitTransmits);
            const region = sliceRegion(output.data, 0, 4 * chunk.count * values);
            await readFloatsInto(device, region, await getStaging(), frame.subarray(chunk.first * values));
          }
          return frame;
        }),
      bmode: (...args) =>
        enqueueRun(
          args,
          async (scatterers, { whiteAmplitude, ...run }) => {
            await getImager();
            const whiteEnvelope = whiteAmplitude && whiteAmplitude * (await getUnitEnvelope());
            await loadScatterers(scatterers, run);
            return formImage(whiteEnvelope);
          },
          BMODE_RULES,
        ),
      load: (...args) => enqueueRun(args, loadScatterers),
      bind: (passOptions) =>
        lifetime.bind((passBuffers) => {
          checkOptions(passOptions, { output: OBJECT }, ['output']);
          const span: ChannelSpan = passOptions.output;
          const chunks = bindChannelSpan(passBuffers, acquisition, 'output', span);
          if (span.format === 'int16') throw new TypeError('output.format must be float32');
          const [synthesisPlan] = createPlansSync(passBuffers, [chunks.flatMap(engine.describeTransmits)]);
          return {
            encode(encoder) {
              pendingPasses.trackEncoder(encoder);
              synthesisPlan.encode(encoder);
            },
          };
        }),
      ...lifetime.disposers,
    };
  });
}
