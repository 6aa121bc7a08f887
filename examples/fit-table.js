// Trains an MLP on a table, to predict how strongly a boundary reflects sound: node examples/fit-table.js [STEPS]
import { createInference, createModel, defineNetwork, openDevice, trainModel } from 'speckless/node';

const network = defineNetwork('reflection', (builder) => {
  // The gains and offsets bring each column to about [-1, 1].
  const columns = builder.addTableInput(3, { gains: [2, 10, 1 / 25], offsets: [-2, -10, -1] });
  const hidden = builder.addDense(builder.addDense(columns, 16, { activation: 'tanh' }), 16, { activation: 'tanh' });
  builder.addTableOutput(builder.addDense(hidden, 1, { activation: 'none' }), { gain: 0.1 });
});

/** Each row holds the ratios of the two media's densities and speeds of sound, and the angle of incidence in degrees. */
function createTable(rowCount) {
  const drawRow = () => [0.5 + Math.random(), 0.9 + 0.2 * Math.random(), 50 * Math.random()];
  const rows = Array.from({ length: rowCount }, drawRow);
  const coefficients = rows.map(([densityRatio, speedRatio, angleDeg]) => {
    const angle = (angleDeg * Math.PI) / 180;
    const ratio = (densityRatio * speedRatio * Math.cos(angle)) / Math.sqrt(1 - (speedRatio * Math.sin(angle)) ** 2);
    return (ratio - 1) / (ratio + 1);
  });
  const input = { shape: [rowCount, 3], data: Float32Array.from(rows.flat()) };
  return { input, target: { shape: [rowCount, 1], data: Float32Array.from(coefficients) } };
}

const [steps = 2000] = process.argv.slice(2).map(Number);
const device = await openDevice();
const data = { samples: createTable(5000) };
const { model } = await trainModel(device, { model: createModel(network), data, recipe: { steps } });

const { input, target } = createTable(1000);
using inference = await createInference(device, { model, inputShape: input.shape });
const errors = (await inference.run(input.data)).map((value, row) => value - target.data[row]);
const relativeError = Math.hypot(...errors) / Math.hypot(...target.data);
console.log(`Relative RMS error on 1000 unseen rows: ${relativeError.toFixed(3)}`);
