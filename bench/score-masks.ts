// Scores the automatic mask on generated screens, whose fonts and seed training never saw.
import { AnnotationDetector } from '../src/mask/detector.ts';
import { openDevice } from '../src/node/index.ts';
import { computePercentages, countOutcomes, findMasks, generateTestScreen } from './screens/score.ts';
import { renderTissues } from './screens/tissue.ts';

const [screenCount = 96, seed = 1001] = process.argv.slice(2).map(Number);
if (![screenCount, seed].every((value) => Number.isInteger(value) && value > 0))
  throw new Error('Usage: node bench/score-masks.ts [SCREEN_COUNT [SEED]]');

const device = await openDevice();
const detector = new AnnotationDetector(device);
const tissues = await renderTissues(device, seed, screenCount);
const outcomes = [];
for (let index = 0; index < screenCount; index++) {
  const screen = await generateTestScreen(tissues, seed, index);
  outcomes.push(countOutcomes(screen, await findMasks(detector, screen)));
}
for (const [metric, percentage] of Object.entries(computePercentages(outcomes)))
  console.log(`${metric.padEnd(36)}${percentage.toFixed(2).padStart(7)}%`);
device.destroy();
