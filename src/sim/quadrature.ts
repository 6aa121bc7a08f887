import { createArray } from '../util/math.ts';

/** The (position, weight) pairs of the Gauss-Legendre rule on [-1, 1], by Newton's method on the Legendre polynomial. */
export function computeGaussLegendreRule(nodeCount: number): [number, number][] {
  return createArray(nodeCount, (index) => {
    let x = Math.cos((Math.PI * (index + 0.75)) / (nodeCount + 0.5));
    let slope = 1;
    for (let iteration = 0; iteration < 4; iteration++) {
      let [value, previous] = [x, 1];
      for (let degree = 2; degree <= nodeCount; degree++) {
        const next = ((2 * degree - 1) * x * value - (degree - 1) * previous) / degree;
        previous = value;
        value = next;
      }
      slope = (nodeCount * (x * value - previous)) / (x * x - 1);
      x -= value / slope;
    }
    return [x, 2 / ((1 - x * x) * slope ** 2)];
  });
}
