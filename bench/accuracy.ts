// The simulator's error against a float64 Rayleigh integral, for each preset's probe and pulse: npm run accuracy
import { openDevice, type Simulator } from '../src/node/index.ts';
import { PRESETS } from '../src/sim/setup/presets.ts';
import {
  compareLateralProfiles,
  computeReferenceFrame,
  computeRmsError,
  flattenScatterers,
  runWithSimulator,
  TEST_POINTS,
} from '../tests/support/acoustics.js';

const device = await openDevice();
const formatPercent = (error: number) => `${(100 * error).toFixed(2)}%`.padStart(7);

console.log(`RMS error of channel data at (x, y, z) mm: ${TEST_POINTS.map((point) => `(${point})`).join(' ')}`);
for (const [preset, { sequence }] of Object.entries(PRESETS)) {
  // The reference is slow, so only a few transmits are simulated, spread over the sequence.
  const shortSequence = sequence.kind === 'focused' ? { lines: 5 } : { anglesDeg: [-10, 0, 5] };
  const setup = { preset, sequence: shortSequence, receive: { depthMm: 66 } };
  const errors: number[] = [];
  await runWithSimulator(device, setup, async ({ channelData }: Simulator) => {
    for (const point of TEST_POINTS)
      errors.push(
        computeRmsError(
          await channelData(flattenScatterers([[...point, 1]])),
          computeReferenceFrame(setup, [[...point, 1]]),
        ),
      );
  });
  console.log(preset.padEnd(8), errors.map(formatPercent).join(''));
}

console.log('\nWorst error of a lateral beam profile, down to -40, -60 and -80 dB');
for (const [preset, point] of [
  ['paper', [0, 0, 30]],
  ['paper', [-5, 1, 12]],
  ['linear', [2, 0, 20]],
  ['convex', [5, 0, 50]],
  ['phased', [10, 0, 55]],
] as const) {
  const { getMaxErrorAbove, lowestDb } = await compareLateralProfiles(
    device,
    { preset, receive: { depthMm: point[2] + 6 } },
    point,
  );
  const maxErrors = [-40, -60, -80].map((floorDb) => `${getMaxErrorAbove(floorDb).toFixed(2)} dB`);
  console.log(
    preset.padEnd(8),
    `(${point})`.padEnd(12),
    maxErrors.join('  '),
    ` (it falls to ${lowestDb.toFixed(0)} dB)`,
  );
}
