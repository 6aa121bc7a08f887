// `speckless info MODEL`.

import { formatCount } from '../data/schema.ts';
import { countElements } from '../formats/arrays.ts';
import { buildGraph, getFirstInput, getWeightSet } from '../nn/graph.ts';
import type { Model } from '../nn/model.ts';
import { getFrameCount, takesTable } from '../nn/network.ts';

const formatInteger = (value: number) => Math.round(value).toLocaleString('en-US');

/** Returns the `--json` result. Shared weights count as parameters of the first layer that uses them. */
export function summariseModel({ network, recipes }: Model) {
  const graph = buildGraph(network);
  const countedNames = new Set<string>();
  const layers = graph.nodes.map((node) => {
    const { layer, channels: outputChannels, scalePx } = node;
    if (!('weights' in layer)) return { ...layer, outputChannels, scalePx, parameterCount: 0, macsPerPixel: 0 };
    const { shape, outputs } = getWeightSet(graph, layer);
    const parameterCount = countedNames.has(layer.weights) ? 0 : countElements(shape) + outputs;
    countedNames.add(layer.weights);
    const macsPerPixel = countElements(shape) / Math.max(getFirstInput(node).scalePx, scalePx) ** 2;
    return { ...layer, outputChannels, scalePx, parameterCount, macsPerPixel };
  });
  const { inputChannels, outputChannels, parameterCount, macsPerPixel, stridePx, haloPx } = graph;
  return {
    network: network.name,
    input: takesTable(network) ? 'table' : 'images',
    ...{ inputChannels, outputChannels, frames: getFrameCount(network), stridePx, haloPx },
    ...{ parameterCount, macsPerPixel, layers, recipes },
  };
}

type ModelSummary = ReturnType<typeof summariseModel>;

const formatSettings = (settings: object) =>
  Object.entries(settings).map(([key, value]) => {
    // Seven digits are all that an imported f32 has.
    const rounded = typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(7)) : value;
    return `${key} ${typeof value === 'string' ? value : JSON.stringify(rounded)}`;
  });

/** Pads the cells of each column to one width. The columns in `numericColumns` are aligned to the right. */
function formatTable(rows: string[][], numericColumns: number[]): string[] {
  const alignCell = (cell: string, column: number) => {
    const width = Math.max(...rows.map((row) => row[column]?.length ?? 0));
    return numericColumns.includes(column) ? cell.padStart(width) : cell.padEnd(width);
  };
  return rows.map((row) => row.map(alignCell).join('  ').trimEnd());
}

function formatLayers({ layers }: ModelSummary): string[] {
  const rows = layers.map((layer, index) => {
    const { name, op, inputs, outputChannels, scalePx, parameterCount, macsPerPixel, ...settings } = layer;
    const { channels, gains, offsets, ...shownSettings } = settings as Record<string, unknown>;
    const readsPreviousLayer = inputs.join() === (layers[index - 1]?.name ?? '');
    return [
      name,
      op,
      String(outputChannels),
      scalePx === 1 ? '1' : `1/${scalePx}`,
      ...[parameterCount, macsPerPixel].map((count) => (count > 0 ? formatInteger(count) : '')),
      [...(readsPreviousLayer ? [] : [`from ${inputs.join(' and ')}`]), ...formatSettings(shownSettings)].join(', '),
    ];
  });
  return formatTable([['Layer', 'Type', 'Channels', 'Size', 'Parameters', 'MACs', 'Settings'], ...rows], [2, 3, 4, 5]);
}

export function formatModelSummary(file: string, summary: ModelSummary): string {
  const { inputChannels, outputChannels, frames, stridePx, haloPx, macsPerPixel, recipes } = summary;
  const isTable = summary.input === 'table';
  const unit = isTable ? 'column' : 'channel';
  const imageText = `${frames > 1 ? ` of ${frames} frames` : ''}; stride ${stridePx} px, halo ${Number.isFinite(haloPx) ? `${haloPx} px` : 'unbounded, so it cannot be tiled'}`;
  const frameText = `, or ${((2 * macsPerPixel * 512 ** 2) / 1e9).toPrecision(3)} GFLOP at 512 x 512`;
  return [
    `${file}: the network ${summary.network}, with ${formatCount(summary.layers.length, 'layer')}`,
    `Input:       ${formatCount(inputChannels, unit)}${isTable ? '' : imageText}`,
    `Output:      ${formatCount(outputChannels, unit)}`,
    `Parameters:  ${formatInteger(summary.parameterCount)}`,
    `Arithmetic:  ${formatInteger(macsPerPixel)} multiply-adds (MACs) per ${isTable ? 'row' : `pixel${frameText}`}`,
    '',
    ...formatLayers(summary),
    '',
    ...recipes.map(
      ({ formatVersion, network, ...settings }, index) => `Recipe ${index + 1}: ${formatSettings(settings).join(', ')}`,
    ),
    ...(recipes.length === 0 ? ['No recipes: the model is untrained, or was imported'] : []),
  ].join('\n');
}
