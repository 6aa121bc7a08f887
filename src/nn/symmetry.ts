import type { Graph } from './graph.ts';

/**
 * For each parameter, the index of its counterpart under a horizontal flip. Channels are paired, 0 with 1 and so on,
 * like the left and right pixels of a 2 x 2 block. If all tied parameters are equal, flipping the input exactly flips
 * the output.
 */
export function findTiedParameterIndices({ nodes, weightSets, parameterCount }: Graph): Uint32Array<ArrayBuffer> {
  const asymmetricNode = nodes.find(({ layer, channels }) => {
    const hasUnpairedBlocks = 'factor' in layer && layer.factor !== 2;
    return (
      hasUnpairedBlocks ||
      (layer.op === 'conv' && layer.stride === 2) ||
      (layer.op !== 'pixelShuffle' && channels % 2 !== 0) ||
      ['transposedConv', 'dense'].includes(layer.op)
    );
  });
  if (asymmetricNode)
    throw new Error(
      `the layer ${asymmetricNode.layer.name} has no mirror image under a horizontal flip, so recipe.symmetric must be false`,
    );

  const tiedIndices = new Uint32Array(parameterCount);
  for (const { inputs, outputs, taps, firstWeight, firstBias } of weightSets.values()) {
    const kernelSize = Math.sqrt(taps);
    const getWeightIndex = (output: number, input: number, tap: number) =>
      firstWeight + taps * (output * inputs + input) + tap;
    for (let output = 0; output < outputs; output++) {
      tiedIndices[firstBias + output] = firstBias + (output ^ 1);
      for (let input = 0; input < inputs; input++) {
        for (let tap = 0; tap < taps; tap++)
          tiedIndices[getWeightIndex(output, input, tap)] = getWeightIndex(
            output ^ 1,
            input ^ 1,
            tap + kernelSize - 1 - 2 * (tap % kernelSize),
          );
      }
    }
  }
  return tiedIndices;
}
