import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { Option, program } from 'commander';
import { openChosenDevice } from '../src/cli/adapter.ts';
import { createNumberParser } from '../src/cli/options.ts';
import { choosePath } from '../src/kernels/nn/backend.ts';
import { fileStore } from '../src/node/files.ts';
import { readCapabilities } from '../src/runtime/capabilities.ts';
import { createPyTorchRunner } from './baselines/pytorch.ts';
import { isLongRunning, listRows } from './cases.ts';
import { PEAK_ROW_NAMES } from './kernel-cases.ts';
import { describeHost, describeRow, formatResultsTable } from './report.ts';
import { measureRow } from './supervise.ts';
import type { Host, Results, Row, RowResult } from './types.ts';

const FORMAT_VERSION = 1;
const DOC_PATH = 'docs/performance.md';
const TABLE_PATTERN = /(?<=<!-- table -->\n)[\s\S]*(?=<!-- end of table -->)/;
const TIMEOUT_S = { default: 90, longRunning: 3600 };

type Options = {
  only?: RegExp;
  missing?: boolean;
  list?: boolean;
  device?: string;
  peers: boolean;
  pytorch?: string;
  profile?: boolean;
  timeout?: number;
  results: string;
  json?: boolean;
  writeTable?: boolean;
};

const options = program
  .name('npm run bench --')
  .option(
    '--only <pattern>',
    'run the rows whose name matches this regular expression, long ones too',
    (text) => new RegExp(text, 'i'),
  )
  .option('--missing', 'skip rows that are already saved, unless they or a peer failed')
  .option('--list', 'name the rows, and run none')
  .option('--device <index|name|software>', 'the adapter to use')
  .option('--no-peers', 'time Speckless alone; saved times of peers are kept')
  .addOption(new Option('--pytorch <script>', 'a Python script that times PyTorch on CUDA').env('SPECKLESS_PYTORCH'))
  .option('--profile', "add each dispatch's time, and each kernel's fraction of the adapter's peaks")
  .option(
    '--timeout <seconds>',
    `for one row or peer (default: ${TIMEOUT_S.default}, or an hour for long rows)`,
    createNumberParser(0.1, 1e5),
  )
  .option('--results <file>', 'where results are saved, and merged with earlier ones', 'out/bench.json')
  .option('--json', 'print the saved results as JSON, at the end')
  .option('--write-table', `run nothing, and rewrite the table in ${DOC_PATH} from the saved results`)
  .parse()
  .opts<Options>();

function readSavedResults(): Results | undefined {
  if (!existsSync(options.results)) return undefined;
  const saved: Results = JSON.parse(readFileSync(options.results, 'utf8'));
  if (saved.formatVersion !== FORMAT_VERSION)
    program.error(`${options.results}: formatVersion must be ${FORMAT_VERSION}, not ${saved.formatVersion}`);
  return saved;
}

async function detectHost(): Promise<Host> {
  const device = await openChosenDevice(options);
  const { name: adapter, software } = readCapabilities(device);
  const host = {
    adapter,
    software,
    kernels: choosePath(device, 'auto', Infinity).name,
    driver: device.adapterInfo.description,
    cpu: cpus()[0]?.model.trim(),
    cores: availableParallelism(),
    node: process.version,
  };
  device.destroy();
  return host;
}

const hasFailed = ({ error, peers }: RowResult) => Boolean(error) || peers.some((baseline) => baseline.error);

async function runRows(saved: Results | undefined): Promise<void> {
  const host = await detectHost();
  if (saved && !isDeepStrictEqual(saved.host, host))
    program.error(`${options.results} is from ${describeHost(saved.host)}; name another file with --results`);
  const results = saved ?? { formatVersion: FORMAT_VERSION, host, rows: {} };
  const isDone = ({ label }: Row) => label in results.rows && !hasFailed(results.rows[label]);
  const isSelected = (row: Row) => (options.only ? options.only.test(row.label) : !isLongRunning(row, host));
  const isNeededForProfile = (row: Row) =>
    options.profile && Object.values(PEAK_ROW_NAMES).includes(row.label) && !isDone(row);
  const shouldRun = (row: Row) => isNeededForProfile(row) || (isSelected(row) && !(options.missing && isDone(row)));
  const rows = listRows(host.kernels);
  if (options.list)
    return console.log(rows.map((row) => row.label + (isLongRunning(row, host) ? ' (long)' : '')).join('\n'));
  if (!rows.some(isSelected)) program.error(`no row matches ${options.only}; --list names them`);

  const logMessage = options.json ? console.error : console.log;
  const measurePyTorch = createPyTorchRunner(options.peers ? options.pytorch : undefined);
  const failedLabels: string[] = [];
  logMessage(`${describeHost(host)}\n`);
  for (const row of rows.filter(shouldRun)) {
    const { name: caseName, label, backendName } = row;
    const timeoutMs = 1000 * (options.timeout ?? TIMEOUT_S[isLongRunning(row, host) ? 'longRunning' : 'default']);
    const startMs = performance.now();
    const result = await measureRow({ caseName, backendName, options, timeoutMs });
    result.peers.push(...(await measurePyTorch(label)));
    if (hasFailed(result)) failedLabels.push(label);
    if (!options.peers) result.peers = results.rows[label]?.peers ?? [];
    results.rows[label] = { ...result, tookSeconds: Math.round((performance.now() - startMs) / 1000) };
    await fileStore.write(options.results, JSON.stringify(results));
    logMessage(describeRow(row, results));
  }
  logMessage(`\nSaved in ${options.results}, after ${Math.round(performance.now() / 1000)} s.`);
  if (options.json) console.log(JSON.stringify(results, null, 2));
  if (failedLabels.length > 0) program.error(`These rows, or their baselines, failed: ${failedLabels.join('; ')}`);
}

function writeTable(saved: Results | undefined): void {
  if (!saved) program.error(`${options.results} does not exist: run the benchmark first`);
  const doc = readFileSync(DOC_PATH, 'utf8');
  if (!TABLE_PATTERN.test(doc)) program.error(`${DOC_PATH} lacks the markers <!-- table --> and <!-- end of table -->`);
  writeFileSync(
    DOC_PATH,
    doc.replace(TABLE_PATTERN, () => `\n${formatResultsTable(saved)}\n\n`),
  );
}

await (options.writeTable ? writeTable : runRows)(readSavedResults());
