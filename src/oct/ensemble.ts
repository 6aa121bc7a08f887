import { FEATURE_COUNT } from '../kernels/oct/features.ts';
import { defineNetwork, type NetworkBuilder } from '../nn/builder.ts';
import { buildGraph } from '../nn/graph.ts';
import type { Model } from '../nn/model.ts';
import type { Layer, Network } from '../nn/network.ts';

export const ENSEMBLE_NAME = 'ensemble';
export const MEMBER_COUNT = 3;
const HIDDEN_UNITS = 10;

/** The Rayleigh scales, in grey levels, that the ensemble is trained on. */
export const TRAINED_SIGMAS = [1, 80] as const;

/** The output layer's settings, which map [-1, 1] to TRAINED_SIGMAS. */
const SIGMA_OUTPUT = {
  name: 'sigma',
  gain: (TRAINED_SIGMAS[1] - TRAINED_SIGMAS[0]) / 2,
  offset: (TRAINED_SIGMAS[1] + TRAINED_SIGMAS[0]) / 2,
};

type Ranges = readonly (readonly [number, number])[];

/** Maps each column's range to [-1, 1]. */
const addFeatures = (builder: NetworkBuilder, ranges: Ranges) =>
  builder.addTableInput(ranges.length, {
    gains: ranges.map(([low, high]) => 2 / (high - low)),
    offsets: ranges.map(([low, high]) => (low + high) / (low - high)),
  });

function addCombiner(builder: NetworkBuilder, input: string): void {
  const hidden = builder.addDense(input, MEMBER_COUNT, { name: 'combinerHidden', activation: 'tanh' });
  builder.addTableOutput(builder.addDense(hidden, 1, { name: 'combiner', activation: 'none' }), SIGMA_OUTPUT);
}

/** Creates three parallel MLPs. They share no weights, so joint training equals training each separately. */
export const createMembersNetwork = (featureRanges: Ranges): Network =>
  defineNetwork(ENSEMBLE_NAME, (builder) => {
    const features = addFeatures(builder, featureRanges);
    const hidden = builder.addDense(features, MEMBER_COUNT * HIDDEN_UNITS, { name: 'hidden', activation: 'tanh' });
    const sigmas = builder.addDense(hidden, MEMBER_COUNT, {
      name: 'members',
      activation: 'none',
      groups: MEMBER_COUNT,
    });
    builder.addTableOutput(sigmas, SIGMA_OUTPUT);
  });

/** Creates the 3:3:1 MLP, from the members' sigmas to one. */
export const createCombinerNetwork = (): Network =>
  defineNetwork('combiner', (builder) =>
    addCombiner(builder, addFeatures(builder, Array(MEMBER_COUNT).fill(TRAINED_SIGMAS))),
  );

/** Joins both models. The members' output scaling and the combiner's input scaling cancel, so both are omitted. */
export const joinEnsemble = (members: Model, combiner: Model): Model => ({
  network: defineNetwork(members.network.name, (builder) => {
    for (const layer of members.network.layers.slice(0, -1)) builder.addLayer(layer);
    addCombiner(builder, 'members');
  }),
  parameters: Float32Array.of(...members.parameters, ...combiner.parameters),
  recipes: [...members.recipes, ...combiner.recipes],
});

/** The part of a joined ensemble that gives each member's sigma. */
export function extractMembers({ network, parameters, recipes }: Model): Model {
  const { nodes } = buildGraph(network);
  const index = nodes.findIndex(({ layer, channels }) => layer.name === 'members' && channels === MEMBER_COUNT);
  const isEnsemble =
    nodes[0]?.layer.op === 'features' && nodes[0].channels === FEATURE_COUNT && nodes.at(-1)?.channels === 1;
  if (index < 0 || !isEnsemble) throw new Error(`the model is a ${network.name} network, not a noise ensemble`);
  const output: Layer = { op: 'values', inputs: ['members'], ...SIGMA_OUTPUT };
  const subnetwork = { ...network, layers: [...network.layers.slice(0, index + 1), output] };
  return { network: subnetwork, parameters: parameters.slice(0, buildGraph(subnetwork).parameterCount), recipes };
}
