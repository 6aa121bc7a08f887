import { CHANNEL_ALIGNMENT } from '../kernels/nn/tensor.ts';
import { type GraphNode, getFirstInput } from './graph.ts';
import { getActivation } from './network.ts';

/** The concatenation that `node` can write directly into, so that neither its output nor its gradient is copied. */
export function findInPlaceConcat(node: GraphNode): GraphNode | undefined {
  // The backward pass visits the last consumer first, so the concatenation writes the gradient and the others add to it.
  const concat = node.consumers.at(-1);
  if (concat?.layer.op !== 'concat') return undefined;
  const { layer } = node;
  // No activation derivative is applied to a concatenation's gradient.
  const isLinear = getActivation(layer) === 1 && !['concat', 'add'].includes(layer.op);
  // WebGPU forbids one dispatch to bind a buffer for both reading and writing.
  const [first, second] = concat.inputs as [GraphNode, GraphNode];
  const areIndependent = first !== second && !first.inputs.includes(second) && !second.inputs.includes(first);
  return isLinear && areIndependent && first.channels % CHANNEL_ALIGNMENT === 0 ? concat : undefined;
}

/** The index, within a concatenation, of the first channel of one of its inputs. */
export const getChannelOffset = (concat: GraphNode, inputIndex: number) =>
  inputIndex === 0 ? 0 : getFirstInput(concat).channels;
