import { runWithErrorContext } from '../data/schema.ts';
import { countElements } from '../formats/arrays.ts';
import { getImageBytes, type Images } from '../kernels/images.ts';
import { BACKEND_CHOICES, type BackendChoice, buildWithBackend, choosePath } from '../kernels/nn/backend.ts';
import { isHalfPrecision } from '../kernels/nn/tensor.ts';
import {
  checkArgument,
  checkDevice,
  checkOptions,
  createEnumRule,
  createIntegerRule,
  NOT_NULL,
  type OptionRules,
} from '../runtime/arguments.ts';
import {
  type Buffers,
  buildWithBuffers,
  OFFSET_ALIGNMENT_BYTES,
  type Region,
  readFloats,
  scratch,
  sliceRegion,
  writeRegion,
} from '../runtime/buffers.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { type Destroyable, Lifetime } from '../runtime/lifetime.ts';
import type { Pass } from '../runtime/passes.ts';
import { getOrCreatePipeline } from '../runtime/pipelines.ts';
import { checkLimits, createPlans, createPlansSync, fitsLimits } from '../runtime/plan.ts';
import { regionOf } from '../runtime/raw-pass.ts';
import { roundUp, splitIntoChunks } from '../util/math.ts';
import { checkBatchSizes, convertShapeToSize, getOutputSize } from './batch-shapes.ts';
import { checkFinite, createShapeRule } from './float-arrays.ts';
import { buildGraph } from './graph.ts';
import { checkModel, type Model } from './model.ts';
import { takesTable } from './network.ts';
import { describeForward, type LoadedNetwork, loadNetwork } from './passes.ts';

export interface InferenceOptions {
  model: Model;
  /** `[images, channels, height, width]`, with sides in multiples of the network's stride, or `[rows, columns]`. */
  inputShape: readonly number[];
  /** By default, the fastest kernels that compute in f32. `auto` also allows f16, which is faster on many GPUs. */
  kernels?: BackendChoice;
  /** The expected number of runs, 1 by default. Long jobs get kernels that take longer to compile but run faster. */
  runCount?: number;
}

export interface Inference extends Destroyable {
  /** Like `inputShape`, with the network's output channels or columns. */
  outputShape: number[];
  /** Runs the network on an array in row-major order. The output is not clamped. Concurrent calls run in turn. */
  run(input: Float32Array): Promise<Float32Array<ArrayBuffer>>;
  /** Creates a pass between two storage buffers of f32, which have the layout of the arrays of `run`. */
  bind(buffers: { input: GPUBuffer; output: GPUBuffer }): Pass;
  /** Frees the GPU memory of the inference and its passes. A `using` declaration calls it at the end of the scope. */
  destroy(): void;
}

const OPTION_RULES: OptionRules<InferenceOptions> = {
  model: NOT_NULL,
  inputShape: NOT_NULL,
  kernels: createEnumRule(BACKEND_CHOICES),
  runCount: createIntegerRule(1, Infinity),
};

/** The dispatches of a batch, in the fewest chunks of images or rows that fit `limits`. */
function describeChunks(network: LoadedNetwork, limits: GPUSupportedLimits, model: Model, batch: [Images, Images]) {
  const key = takesTable(model.network) ? 'height' : 'images';
  const itemCount = batch[0][key];
  const getItemBytes = (images: Images) => (images.images * getImageBytes(images)) / itemCount;
  function describeChunk({ first, count }: { first: number; count: number }) {
    const [input, output] = batch.map((images) => {
      const itemBytes = getItemBytes(images);
      return { ...images, [key]: count, region: sliceRegion(images.region, first * itemBytes, count * itemBytes) };
    }) as [Images, Images];
    return describeForward(network, input, output);
  }
  // Each chunk must start at an aligned offset.
  let minCount = 1;
  while (batch.some((images) => (minCount * getItemBytes(images)) % OFFSET_ALIGNMENT_BYTES !== 0)) minCount *= 2;
  let count = itemCount;
  while (count > minCount && !fitsLimits(limits, describeChunk({ first: 0, count })))
    count = roundUp(count / 2, minCount);
  return splitIntoChunks(itemCount, count).flatMap(describeChunk);
}

/** Plans a model for inputs of one shape on the caller's device. */
export async function createInference(device: GPUDevice, options: InferenceOptions): Promise<Inference> {
  checkDevice(device);
  checkOptions(options, OPTION_RULES);
  const { inputShape, kernels, runCount = 1 } = options;
  checkModel(options.model);
  // The caller may modify the original while the shaders compile.
  const model = structuredClone(options.model);
  const isTable = takesTable(model.network);
  checkArgument(
    'inputShape',
    inputShape,
    createShapeRule(isTable ? 'rows, columns' : 'images, channels, height, width'),
  );
  const graph = buildGraph(model.network);
  const inputSize = convertShapeToSize(inputShape, model.network);
  runWithErrorContext('inputShape', () => checkBatchSizes(graph, inputSize));
  const outputShape = inputShape.with(1, graph.outputChannels);
  const [inputLength, outputLength] = [countElements(inputShape), countElements(outputShape)];
  const maxLength = device.limits.maxBufferSize / 4;
  if (Math.max(inputLength, outputLength) > maxLength)
    throw new RangeError(`inputShape: [${inputShape.join(', ')}] exceeds this device's limit of ${maxLength} values`);

  const macCount = runCount * graph.macsPerPixel * countElements(inputShape.with(1, 1));
  const prefersF16 = isHalfPrecision(choosePath(device, 'auto', macCount));
  const describePass = (network: LoadedNetwork, input: Region, output: Region) =>
    describeChunks(network, device.limits, model, [
      { ...inputSize, region: input },
      { ...getOutputSize(graph, inputSize), region: output },
    ]);
  const { buffers, network } = await buildWithBackend(
    device,
    kernels ?? (prefersF16 ? 'portable' : 'auto'),
    (backend) =>
      buildWithBuffers(device, async (buffers) => {
        const network = await runWithErrorScopes(device, () => loadNetwork(buffers, backend, model));
        const dispatches = describePass(network, scratch(4 * inputLength), scratch(4 * outputLength));
        checkLimits(device, dispatches);
        await Promise.all(dispatches.map((dispatch) => getOrCreatePipeline(device, dispatch)));
        const [packPlan] = await createPlans(buffers, [network.weights.pack]);
        await runWithErrorScopes(device, () => packPlan.submit());
        return { buffers, network };
      }),
    macCount,
  );

  const createPlan = (planBuffers: Buffers, input: Region, output: Region) =>
    createPlansSync(planBuffers, [describePass(network, input, output)])[0];
  function createHostPlan() {
    const [input, output] = [buffers.allocate(4 * inputLength), buffers.allocate(4 * outputLength)];
    return {
      input,
      output,
      staging: buffers.allocateStaging(output.sizeBytes),
      plan: createPlan(buffers, input, output),
    };
  }
  // The first call of `run` allocates this, so a caller that only binds passes does not pay for it.
  let hostPlan: ReturnType<typeof createHostPlan> | undefined;

  const lifetime = new Lifetime(device, 'inference', buffers);
  return {
    outputShape,
    async run(input) {
      checkArgument('input', input, { expected: 'a Float32Array', accepts: (value) => value instanceof Float32Array });
      if (input.length !== inputLength)
        throw new RangeError(`input must have ${inputShape.join(' x ')} = ${inputLength} values, not ${input.length}`);
      checkFinite('input', input);
      // The caller may reuse the array as soon as `run` returns.
      const values = input.slice();
      return lifetime.runExclusiveCall(async () => {
        hostPlan ??= await runWithErrorScopes(device, createHostPlan);
        const { input: inputRegion, output, staging, plan } = hostPlan;
        await runWithErrorScopes(device, () => {
          writeRegion(device, inputRegion, values);
          plan.submit();
        });
        return readFloats(device, output, staging);
      });
    },
    bind: (passOptions) =>
      lifetime.bind((passBuffers) => {
        checkOptions(passOptions, { input: NOT_NULL, output: NOT_NULL });
        const input = runWithErrorContext('input', () => regionOf(passOptions.input, 0, 4 * inputLength));
        const output = runWithErrorContext('output', () => regionOf(passOptions.output, 0, 4 * outputLength));
        if (input.memory === output.memory) throw new TypeError('input and output must be different buffers');
        const plan = createPlan(passBuffers, input, output);
        return { encode: (encoder: GPUCommandEncoder) => plan.encode(encoder) };
      }),
    ...lifetime.disposers,
  };
}
