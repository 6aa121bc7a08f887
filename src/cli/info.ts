import { release } from 'node:os';
import type { Command } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { FORMAT_REGISTRY } from '../formats/images/format-registry.ts';
import { getBytesPerSample } from '../formats/images/samples.ts';
import { describeSamples } from '../formats/images/writer.ts';
import type { CheckResult } from '../jobs/self-check/run.ts';
import { choosePath, resolveDefaultBackend } from '../kernels/nn/backend.ts';
import { listAdapters } from '../node/dawn.ts';
import { openContainerFile } from '../node/file-head.ts';
import { isModelFile, readModel } from '../node/files.ts';
import { suppressDawnWarnings } from '../node/quiet-dawn.ts';
import { openStackFile } from '../node/stack-files.ts';
import { readCapabilities } from '../runtime/capabilities.ts';
import { openChosenDevice } from './adapter.ts';
import { type CommonOptions, defineCommand } from './options.ts';
import { joinLines, logMessage, logWarning, printResult } from './output.ts';

async function describeFile(file: string, options: CommonOptions): Promise<void> {
  {
    using container = await openContainerFile(file);
    if (container && (await import('./info-channel-data.ts')).describeChannelData(file, container, options)) return;
  }
  await using stack = await openStackFile(file);
  const { format, info } = stack;
  const { width, height, frames, channels, sampleType, spacingMm, inverted, regions, warnings } = info;
  const bitDepth = 8 * getBytesPerSample(sampleType);
  const lines = [
    `${file}: ${FORMAT_REGISTRY[format].title}, ${width} x ${height}, ${describeSamples(info)}${inverted ? ', white is lowest' : ''}`,
    `Spacing:   ${spacingMm ? `${spacingMm.x} x ${spacingMm.y} mm` : 'not known'}`,
    ...regions.map(
      ({ box: [left, top, right, bottom], kind }) => `Region:    (${left}, ${top}) to (${right}, ${bottom}), ${kind}`,
    ),
  ];
  for (const warning of warnings) logWarning(file, warning);
  printResult(
    options,
    { format, width, height, frames, channels, sampleType, bitDepth, spacingMm, inverted, regions, warnings },
    lines.join('\n'),
  );
}

async function describeModel(nameOrFile: string, options: CommonOptions): Promise<void> {
  const { formatModelSummary, summariseModel } = await import('./model-info.ts');
  const summary = summariseModel(await readModel(nameOrFile));
  printResult(options, summary, formatModelSummary(nameOrFile, summary));
}

type InfoOptions = CommonOptions & { check?: boolean };

function formatCheckResult({
  name,
  kernels,
  passed,
  tolerance,
  relativeError,
  error,
  durationMs,
}: CheckResult): string {
  const detail =
    error ?? `error ${relativeError?.toExponential(1)} (limit ${tolerance.toExponential(0)}), ${durationMs} ms`;
  return `${(passed ? 'ok' : 'FAILED').padEnd(7)}${`${name} (${kernels})`.padEnd(42)}${detail}`;
}

/** Runs the kernel self-check. Returns the JSON fields and text lines that `--check` adds to the output. */
async function runChecks(device: GPUDevice) {
  const { checkKernels } = await import('../jobs/self-check/run.ts');
  const checks = (await checkKernels(device)).map((check) =>
    check.error ? { ...check, error: joinLines(check.error) } : check,
  );
  const system = `speckless ${packageJson.version}, Node.js ${process.versions.node}, ${process.platform} ${release()} ${process.arch}`;
  const passed = checks.every((check) => check.passed);
  return { result: { system, passed, checks }, lines: [`System:    ${system}`, '', ...checks.map(formatCheckResult)] };
}

async function describeAdapter(options: InfoOptions): Promise<void> {
  const device = await openChosenDevice(options, { allowsAnyGpu: !options.check });
  const checkReport = options.check ? await runChecks(device) : undefined;
  const { name, software, matrixSize = null } = readCapabilities(device);
  const driver = device.adapterInfo.description;
  const kernels = (options.check ? await resolveDefaultBackend(device) : choosePath(device)).name;
  const maxBindingBytes = device.limits.maxStorageBufferBindingSize;
  const adapters = await suppressDawnWarnings(listAdapters);
  const lines = [
    `Adapter:   ${name}${software ? ' (software, on the CPU)' : ''}`,
    `Driver:    ${driver}`,
    `Kernels:   ${kernels}`,
    `Matrices:  ${matrixSize ? `${matrixSize} x ${matrixSize}, f16` : 'none'}`,
    `Bindings:  up to ${Math.round(maxBindingBytes / 2 ** 20)} MiB`,
    ...adapters.map((adapter, index) => `--device ${index}: ${adapter}`),
    ...(checkReport?.lines ?? []),
  ];
  printResult(
    options,
    { adapter: name, driver, software, kernels, matrixSize, maxBindingBytes, adapters, ...checkReport?.result },
    lines.join('\n'),
  );
  if (checkReport?.result.passed === false) {
    logMessage('speckless: some kernels are wrong on this adapter; please paste this report into a bug report');
    process.exitCode = 1;
  }
}

export const infoCommand = defineCommand(
  'info',
  'describe the adapter and its kernel path, an image, channel data or a model',
  'info scan.dcm --json',
)
  .argument('[file]', 'an image, cine or volume; channel data; or a model, by its name or file')
  .option('--check', 'run each kernel family on the adapter, and compare it with stored results')
  .action(async (file: string | undefined, options: InfoOptions, command: Command) => {
    if (file && options.check) command.error('error: --check tests the adapter, and takes no file');
    if (!file) return describeAdapter(options);
    return ((await isModelFile(file)) ? describeModel : describeFile)(file, options);
  });
