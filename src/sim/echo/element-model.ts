import { getSpeedMmPerUs, type ProbeElement } from '../../data/acquisition.ts';
import { Element } from '../../kernels/shaders.generated.ts';
import { type ElementModel, TILE_ELEMENTS } from '../../kernels/sim/echo.ts';
import type { Buffers } from '../../runtime/buffers.ts';
import { createArray, roundUp } from '../../util/math.ts';
import { computeGaussLegendreRule } from '../quadrature.ts';
import type { TransmitPlan } from '../setup/sequence.ts';

const MAX_NODES = 512;
const NEPERS_PER_DB = Math.LN10 / 20;

/** The last element is repeated to fill the last tile. */
export const padElements = ({ elements }: { elements: ProbeElement[] }) =>
  createArray(
    roundUp(elements.length, TILE_ELEMENTS),
    (index) => elements[Math.min(index, elements.length - 1)] as ProbeElement,
  );

export function createPhysics({ setup: { probe, medium }, pulse }: TransmitPlan): ElementModel['physics'] {
  const slowness = 1 / getSpeedMmPerUs(medium);
  const halfHeight = probe.heightMm / 2;
  const lensCurvature = 1 / (probe.elevationFocusMm ?? Number.POSITIVE_INFINITY);
  const topMHz = pulse.bandMHz[1];
  // The node count of element_response.wgsl in the worst case: a point in the plane of the element's face.
  const radians = 2 * Math.PI * topMHz * slowness * halfHeight * (1 + Math.min(halfHeight * lensCurvature, 1));
  const maxNodes = Math.ceil(0.5 * radians + 1.3 * Math.cbrt(radians) + 1);
  if (maxNodes > MAX_NODES)
    throw new Error(`probe.heightMm: ${probe.heightMm} mm is too many wavelengths at ${topMHz.toPrecision(3)} MHz`);
  return {
    halfWidth: probe.widthMm / 2,
    halfHeight,
    lensCurvature,
    slowness,
    attenuation: (medium.attenuationDbCmMHz * NEPERS_PER_DB) / 10,
    attenuationPower: medium.attenuationPower,
    maxFrequencyMhz: topMHz,
    minDistance: 0.5 / (slowness * pulse.centerMHz),
    maxNodes,
  };
}

export function createElementModel(buffers: Buffers, plan: TransmitPlan): ElementModel {
  const physics = createPhysics(plan);
  const rules = createArray(physics.maxNodes, (index) => computeGaussLegendreRule(index + 1));
  return {
    physics,
    softBaffle: plan.setup.probe.baffle === 'soft',
    buffers: {
      elements: buffers.uploadStructs(Element, padElements(plan.acquisition)),
      quadrature: buffers.upload(Float32Array.from(rules.flat(2))),
    },
  };
}
