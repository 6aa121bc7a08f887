import type { Layer } from '../../network.ts';
import type { GraphWriter } from '../graph-writer.ts';
import type { NodeImporter } from '../node-reader.ts';

/** One layer type in ONNX, in both directions. */
export interface LayerMapping<Op extends Layer['op']> {
  /** Adds the nodes that compute `layer` from the values `inputs`, and returns the name of its result. */
  exportLayer(writer: GraphWriter, layer: Layer & { op: Op }, inputs: [string, ...string[]]): string;
  /** By operator. A layer that has none is recognised when views are resolved and steps are fused. */
  importers?: Record<string, NodeImporter>;
}
