// The list of all benchmark cases. types.ts defines the terms.
import { ACOUSTIC_CASES } from './acoustic-cases.ts';
import { BEAMFORMER_CASES } from './beamformer-cases.ts';
import { BROWSER_CASES } from './browser-cases.ts';
import { CLASSICAL_CASES } from './classical-cases.ts';
import { COMMAND_CASES } from './command-cases.ts';
import { INFERENCE_CASES } from './inference-cases.ts';
import { KERNEL_CASES, PEAK_CASES } from './kernel-cases.ts';
import { MASK_CASES } from './mask-cases.ts';
import { OCT_CASES } from './oct-cases.ts';
import { TRAINING_CASES } from './training-cases.ts';
import type { BackendName, BenchmarkCase, Host, Row } from './types.ts';

export const CASES: BenchmarkCase[] = [
  ...PEAK_CASES,
  ...INFERENCE_CASES,
  ...TRAINING_CASES,
  ...ACOUSTIC_CASES,
  ...BEAMFORMER_CASES,
  ...CLASSICAL_CASES,
  ...OCT_CASES,
  ...MASK_CASES,
  ...COMMAND_CASES,
  ...KERNEL_CASES,
  ...BROWSER_CASES,
];

/** Lists the rows for an adapter whose default convolution backend is `defaultBackend`. */
export const listRows = (defaultBackend: BackendName) =>
  CASES.flatMap((benchmarkCase): Row[] => {
    const { name, allBackends } = benchmarkCase;
    const defaultRow = { ...benchmarkCase, label: name, backendName: defaultBackend };
    if (!allBackends || defaultBackend === 'portable') return [defaultRow];
    return [defaultRow, { ...benchmarkCase, label: `${name}, portable`, backendName: 'portable', targets: [] }];
  });

export const isLongRunning = ({ longRunning }: BenchmarkCase, host: Host) =>
  longRunning === true || (longRunning === 'CPU' && host.software);
