// The float64 reference of the fast speckle model. It convolves in two dimensions at once, where the GPU takes two passes.
import { clamp, computeCatmullRomWeight } from './arithmetic.js';

export function hashPcg4d(key) {
  const v = key.map((word) => (Math.imul(word, 1664525) + 1013904223) >>> 0);
  for (let round = 0; round < 2; round++) {
    v[0] = (v[0] + Math.imul(v[1], v[3])) >>> 0;
    v[1] = (v[1] + Math.imul(v[2], v[0])) >>> 0;
    v[2] = (v[2] + Math.imul(v[0], v[1])) >>> 0;
    v[3] = (v[3] + Math.imul(v[1], v[2])) >>> 0;
    if (round === 0) for (let i = 0; i < 4; i++) v[i] ^= v[i] >>> 16;
  }
  return v;
}

export const convertToUniform = (bits) => ((bits >>> 9) + 0.5) / 2 ** 23;
const rotateToLocal = ([cos, sin], x, y) => [x * cos + y * sin, y * cos - x * sin];

function computeEdgeDistance({ centre, axis, radii, isRectangle, wave }, x, y) {
  const [u, straight] = rotateToLocal(axis, x - centre[0], y - centre[1]);
  const v = straight + wave[0] * Math.sin(wave[1] * u + wave[2]);
  if (isRectangle) return Math.max(Math.abs(u) - radii[0], Math.abs(v) - radii[1]);
  const [p, q] = [(Math.abs(u) + 1e-3) / radii[0], (Math.abs(v) + 1e-3) / radii[1]];
  return ((Math.hypot(p, q) - 1) * Math.hypot(p, q)) / Math.hypot(p / radii[0], q / radii[1]);
}

const STREAMS = {
  scatterers: 0,
  warp: 1,
  texture: 2,
  whiteNoise: 3,
  grabber: 4,
  glyphs: 5,
  coarseSpeckle: 6,
  mottles: 8,
};
const drawBits = ({ key }, stream, x, y, frame = 0, look = 0) =>
  hashPcg4d([key[0], key[1] + stream + 16 * look + 256 * frame, x, y]);
const convertDb = (decibels) => 10 ** (decibels / 20);
const lerp = (from, to, fraction) => from + fraction * (to - from);
const computeSum = (values) => values.reduce((sum, value) => sum + value, 0);
function mapGrid(width, height, getValue) {
  const values = [];
  for (let y = 0; y < height; y++) for (let x = 0; x < width; x++) values.push(getValue(x, y));
  return values;
}

function sampleFields(scene, stream, { axis, cellSize }, x, y) {
  const [straight, row] = rotateToLocal(axis, x, y).map((value, i) => value / cellSize[i]);
  const column = straight + 0.37 * row;
  const computeSpline = (distance) => (distance < 0.5 ? 0.75 - distance ** 2 : (1.5 - distance) ** 2 / 2);
  const nodes = mapGrid(3, 3, (i, j) => {
    const [u, v] = [Math.round(column) + i - 1, Math.round(row) + j - 1];
    return {
      weight: computeSpline(Math.abs(u - column)) * computeSpline(Math.abs(v - row)),
      bits: drawBits(scene, stream, u, v),
    };
  });
  const deviation = Math.sqrt(computeSum(nodes.map(({ weight }) => weight ** 2 / 12)));
  return [0, 1, 2, 3].map(
    (i) => computeSum(nodes.map(({ weight, bits }) => weight * (convertToUniform(bits[i]) - 0.5))) / deviation,
  );
}

function sampleMottleDb(scene, stream, { lattice, gainDb, skew, threshold, sharpness, patchiness }, [x, y], coverage) {
  if (gainDb === 0) return 0;
  const [value] = sampleFields(scene, stream, lattice, x, y);
  const shaped = sharpness ? clamp(0.5 + sharpness * (value - threshold), 0, 1) : value + skew * (value ** 2 - 1);
  return gainDb * shaped * lerp(1, clamp(0.5 + coverage, 0, 1), patchiness);
}

function sampleTissue(scene, gridX, flatY) {
  const { bend, bumps, background, patches, texture, mottles, pixelAspect, warpLattice, warpPx } = scene.phantom;
  const lateral = (gridX - scene.extent[0] / 2) * pixelAspect;
  const [x, y] = [gridX * pixelAspect, flatY + bend[0] * lateral + bend[1] * lateral ** 2];
  const warp = sampleFields(scene, STREAMS.warp, warpLattice, x, y);
  const computeBump = ({ centre, radii }) =>
    Math.exp(-(((x - centre[0]) / radii[0]) ** 2) - ((y - centre[1]) / radii[1]) ** 2);
  const [dx, dy] = [0, 1].map(
    (axis) => warpPx * warp[axis] + computeSum(bumps.map((bump) => bump.shift[axis] * computeBump(bump))),
  );
  const computeMottleGain = (mottle, stream, shiftFraction) =>
    convertDb(sampleMottleDb(scene, stream, mottle, [x + shiftFraction * dx, y + shiftFraction * dy], warp[3]));
  const textureGain = computeMottleGain(texture, STREAMS.texture, 1);
  const getAdded = (patch) => patch.addedAmplitude * lerp(1, textureGain, patch.texture);
  let [amplitude, specularAmplitude, onInterface] = [getAdded(background), 0, 0];
  for (const patch of patches) {
    const distance = computeEdgeDistance(patch, x + patch.deformationWeight * dx, y + patch.deformationWeight * dy);
    const opacity = 1 - patch.gapDepth * clamp(-0.1 - 1.5 * warp[2], 0, 1);
    const inside = opacity * clamp(0.5 - distance / patch.edgeWidth, 0, 1);
    const onOutline = opacity * Math.max(1 - Math.abs(distance), 0);
    amplitude = Math.max(
      lerp(amplitude, patch.underlyingGain * amplitude + getAdded(patch), inside),
      patch.outlineAmplitude * onOutline,
    );
    specularAmplitude =
      specularAmplitude * lerp(1, Math.min(patch.underlyingGain, 1), inside) + patch.specularAmplitude * onOutline;
    if (distance < 0 && patch.underlyingGain === 0) onInterface = 0;
    if (patch.outlineAmplitude > 0 && Math.abs(distance) < 0.5) onInterface = 1;
  }
  const gain = mottles.reduce((product, mottle, i) => product * computeMottleGain(mottle, STREAMS.mottles + i, 0.5), 1);
  let coherent = specularAmplitude * gain;
  for (const { first, spacing, count, amplitude } of scene.phantom.wireRows) {
    for (let wire = 0; wire < count; wire++) {
      const getWeight = (position, axis) => Math.max(0, 1 - Math.abs(position - first[axis] - wire * spacing[axis]));
      coherent += amplitude * getWeight(gridX, 0) * getWeight(flatY, 1);
    }
  }
  return { power: (amplitude * gain) ** 2, coherent, onInterface };
}

function drawComplexGaussian([first, second], power) {
  const [size, angle] = [
    Math.sqrt(-Math.log(convertToUniform(first)) * power),
    2 * Math.PI * (convertToUniform(second) - 0.5),
  ];
  return [size * Math.cos(angle), size * Math.sin(angle)];
}

/** One pixel's scatterer in each look, as the closed form of the recursion over frames. */
function sampleScatterers(scene, frame, x, y) {
  const { occupancy, noiseFloor, frameCorrelation, lookCount } = scene.probe;
  const tissue = sampleTissue(scene, x, y);
  const isOccupied = convertToUniform(drawBits(scene, STREAMS.scatterers, x, y)[2]) < occupancy;
  const power = (isOccupied ? tissue.power / occupancy : 0) + noiseFloor ** 2;
  const echoes = mapGrid(lookCount, 1, (look) => {
    const terms = mapGrid(frame + 1, 1, (source) => {
      const fraction = frameCorrelation ** (2 * (frame - source)) * (source > 0 ? 1 - frameCorrelation ** 2 : 1);
      return drawComplexGaussian(drawBits(scene, STREAMS.scatterers, x, y, source, look), power * fraction);
    });
    return [0, 1].map((part) => computeSum(terms.map((term) => term[part])));
  });
  return { ...tissue, echoes };
}

function compressPower({ speckle, tissueGrey, rangeDb, gamma, sCurve }, power, meanPower) {
  const exponent = 0.28 * (1 - speckle);
  const deviation = exponent ? ((power / meanPower) ** exponent - 1) / exponent : Math.log(power / meanPower);
  const grey =
    clamp(tissueGrey + (10 * Math.log10(meanPower * Math.exp(speckle * deviation))) / rangeDb, 0, 1) ** gamma;
  return lerp(grey, grey ** 2 * (3 - 2 * grey), sCurve);
}

function detectBeams(scene, frame) {
  const { probe } = scene;
  const { lateral, axial, noiseFloor, whiteNoise, carrier, lookCount, steering } = probe;
  const [width, height] = scene.extent;
  const [rx, ry] = [lateral.radius, axial.radius];
  const field = mapGrid(width + 2 * rx, height + 2 * ry, (x, y) => sampleScatterers(scene, frame, x - rx, y - ry));
  const getAxialTap = (distance) => axial.taps[Math.abs(distance)] ?? 0;

  function detectLook(look, x, y) {
    let [re, im] = drawComplexGaussian(drawBits(scene, STREAMS.whiteNoise, x, y, frame, look), whiteNoise ** 2);
    let [meanPower, coherent] = [noiseFloor ** 2 + whiteNoise ** 2, 0];
    for (let dx = -rx; dx <= rx; dx++) {
      // This column's axial point spread is centred between two rows, and has unit energy.
      const centre = clamp(y + steering * (look - (lookCount - 1) / 2) * dx, 0, height - 1);
      const [top, fraction, lateralTap] = [Math.floor(centre), centre % 1, lateral.taps[Math.abs(dx)]];
      const taps = mapGrid(2 * ry + (fraction ? 2 : 1), 1, (i) =>
        lerp(getAxialTap(i - ry), getAxialTap(i - ry - 1), fraction),
      );
      const norm = Math.hypot(...taps);
      for (let i = 0; i < taps.length; i++) {
        const source = field[(top + i) * (width + 2 * rx) + x + dx + rx];
        re += (lateralTap * taps[i] * source.echoes[look][0]) / norm;
        im += (lateralTap * taps[i] * source.echoes[look][1]) / norm;
        meanPower +=
          lateralTap ** 2 * lerp(getAxialTap(i - ry) ** 2, getAxialTap(i - ry - 1) ** 2, fraction) * source.power;
        coherent += (lateralTap * taps[i] * source.coherent) / (lateral.taps[0] * axial.taps[0]);
      }
    }
    re += coherent;
    const power = carrier ? 4 * (re * Math.cos(carrier * y) - im * Math.sin(carrier * y)) ** 2 : re ** 2 + im ** 2;
    return { power, meanPower: meanPower + coherent ** 2 };
  }

  return mapGrid(width, height, (x, y) => {
    const looks = mapGrid(lookCount, 1, (look) => detectLook(look, x, y));
    const coverage = sampleFields(scene, STREAMS.warp, scene.phantom.warpLattice, x / 2, y / 2)[3];
    const coarseDb = computeSum(
      probe.coarseSpeckle.map((mottle, i) =>
        sampleMottleDb(scene, STREAMS.coarseSpeckle + i, mottle, [x, y], coverage),
      ),
    );
    const display = { ...probe, tissueGrey: probe.tissueGrey + coarseDb / probe.rangeDb };
    const averageLooks = (getValue) => computeSum(looks.map(getValue)) / lookCount;
    if (probe.hasPersistence) return averageLooks(({ power, meanPower }) => compressPower(display, power, meanPower));
    return compressPower(
      display,
      averageLooks((look) => look.power),
      averageLooks((look) => look.meanPower),
    );
  });
}

const createReader =
  (values, [width, height]) =>
  (x, y) =>
    values[clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)];

function interpolateBilinear(read, x, y, lateralSharpness = 1) {
  const [left, top] = [Math.floor(x), Math.floor(y)];
  const fraction = clamp(0.5 + lateralSharpness * (x - left - 0.5), 0, 1);
  const interpolateRow = (row) => lerp(read(left, row), read(left + 1, row), fraction);
  return lerp(interpolateRow(top), interpolateRow(top + 1), y - top);
}

function filterBeams(beams, extent, { fineSigma, coarseSigma, enhancement, streakWeight, streakStep }) {
  const read = createReader(beams, extent);
  const [rx, ry] = [0, 1].map((axis) => Math.round(2.5 * Math.max(fineSigma[axis], coarseSigma[axis])));
  const [fine, coarse] = [fineSigma, coarseSigma].map((sigma) => {
    const getWeight = (distance, axis) => Math.exp(-0.5 * (distance / Math.max(sigma[axis], 0.1)) ** 2);
    const taps = mapGrid(2 * rx + 1, 2 * ry + 1, (i, j) => [
      i - rx,
      j - ry,
      getWeight(i - rx, 0) * getWeight(j - ry, 1),
    ]);
    const total = computeSum(taps.map((tap) => tap[2]));
    return createReader(
      mapGrid(...extent, (x, y) => taps.reduce((sum, [i, j, weight]) => sum + weight * read(x + i, y + j), 0) / total),
      extent,
    );
  });
  function smoothAlongStructure(x, y) {
    const sampleFine = (i, j) => interpolateBilinear(fine, x + i * streakStep[0], y + j * streakStep[1]);
    const gradients = mapGrid(3, 3, (i, j) => {
      const [a, b, c, d] = mapGrid(2, 2, (u, v) => sampleFine(i + u - 1.5, j + v - 1.5));
      return [b + d - a - c, c + d - a - b];
    });
    const cosine = computeSum(gradients.map(([gx, gy]) => gx ** 2 - gy ** 2));
    const sine = computeSum(gradients.map(([gx, gy]) => 2 * gx * gy));
    const angle = Math.atan2(sine, cosine) / 2 + Math.PI / 2;
    const length = Math.sqrt(Math.hypot(cosine, sine) / (Math.hypot(cosine, sine) + 5e-5));
    return (
      computeSum(
        [-2, -1, 0, 1, 2].map((tap) => sampleFine(tap * length * Math.cos(angle), tap * length * Math.sin(angle))),
      ) / 5
    );
  }
  return mapGrid(...extent, (x, y) => {
    const smoothed = streakWeight ? lerp(fine(x, y), smoothAlongStructure(x, y), streakWeight) : fine(x, y);
    return clamp(smoothed + enhancement * (smoothed - coarse(x, y)), 0, 1);
  });
}

function locateBeam({ screen, extent }, screenX, screenY, { width, height, frame = 0, frameCount = 1 }) {
  const { axis, apexPx, zoom, motion, view, isViewMirrored } = screen;
  const outsidePx = isViewMirrored ? Math.max(computeEdgeDistance(view, screenX, screenY), 0) : 0;
  const position = [screenX, screenY].map((value, i) => value - 2 * outsidePx * view.axis[i]);
  const time = frame - Math.floor(frameCount / 2);
  const wave = Math.sin(motion.waveNumber[0] * position[0] + motion.waveNumber[1] * position[1] + motion.wavePhase);
  const [x, y] = position.map(
    (value, i) =>
      value + time * (motion.velocity[i] + wave * motion.waveAmplitude[i]) + time ** 2 * motion.acceleration[i],
  );
  const [lateral, axial] = rotateToLocal(axis, x - (width - 1) / 2, y - (height - 1) / 2);
  const polar = [apexPx * Math.atan2(lateral, axial + apexPx), Math.hypot(lateral, axial + apexPx) - apexPx];
  return (apexPx ? polar : [lateral, axial]).map((value, i) => value / zoom[i] + (extent[i] - 1) / 2);
}

export const renderInterfaces = (scene, layout) =>
  mapGrid(layout.width, layout.height, (x, y) => {
    const nearest = locateBeam(scene, x, y, layout).map((value, i) =>
      clamp(Math.floor(value + 0.501), 0, scene.extent[i] - 1),
    );
    return sampleTissue(scene, ...nearest).onInterface;
  });

function computeCoverage(scene, { centre, axis, halfSize, periodPx, dashFraction, glyphCellPx }, x, y) {
  const [u, v] = rotateToLocal(axis, x - centre[0], y - centre[1]);
  if (u / periodPx - Math.floor(u / periodPx) >= dashFraction) return 0;
  const cell = [u, v].map((value) => Math.floor(value / glyphCellPx));
  if (glyphCellPx && convertToUniform(drawBits(scene, STREAMS.glyphs, ...cell)[0]) >= 0.5) return 0;
  return clamp(halfSize[0] - Math.abs(u) + 0.5, 0, 1) * clamp(halfSize[1] - Math.abs(v) + 0.5, 0, 1);
}

/** One frame of a scene's instance, as grey in [0, 1] before rounding and compression. */
export function renderInstance(scene, layout) {
  const { screen, extent } = scene;
  const { smoothing, view, scannerFilter } = screen;
  const beams = detectBeams(scene, layout.frame ?? 0);
  const read = createReader(scannerFilter.isEnabled ? filterBeams(beams, extent, scannerFilter) : beams, extent);
  function sampleScan(x, y) {
    const [u, v] = locateBeam(scene, x, y, layout);
    const corners = mapGrid(2, 2, (i, j) =>
      interpolateBilinear(read, u + (i - 0.5) * smoothing[0], v + (j - 0.5) * smoothing[1], screen.beamSharpness),
    );
    const grey = (computeSum(corners) / 4) ** screen.gamma;
    const deviation = Math.min(screen.grabberNoise, grey / 2, (1 - grey) / 2);
    return clamp(
      grey + drawComplexGaussian(drawBits(scene, STREAMS.grabber, x, y, layout.frame), 2 * deviation ** 2)[0],
      0,
      1,
    );
  }
  return mapGrid(layout.width, layout.height, (x, y) => {
    const scan = !screen.isViewMirrored && computeEdgeDistance(view, x, y) > 0 ? view.addedAmplitude : sampleScan(x, y);
    return screen.graphics.reduce(
      (grey, graphic) => lerp(grey, graphic.grey, computeCoverage(scene, graphic, x, y)),
      scan,
    );
  });
}

/** Returns the pixels that a `FrameCrop` extracts from one frame of `poolSize`, before rounding. */
export function extractCrop(frame, poolSize, { origin, step, interpolation, replacedDisc }, size) {
  const read = createReader(frame, poolSize);
  return mapGrid(...size, (column, row) => {
    const isReplaced = Math.hypot(column - replacedDisc[0], row - replacedDisc[1]) < replacedDisc[2];
    const [x, y] = [column, row].map((value, i) => origin[i] + step[i] * (isReplaced ? size[i] - 1 - value : value));
    if (interpolation === 0) return read(Math.round(x), Math.round(y));
    if (interpolation === 1) return interpolateBilinear(read, x, y);
    const terms = mapGrid(4, 4, (i, j) => {
      const [u, v] = [Math.floor(x) + i - 1, Math.floor(y) + j - 1];
      return computeCatmullRomWeight(Math.abs(u - x)) * computeCatmullRomWeight(Math.abs(v - y)) * read(u, v);
    });
    return clamp(computeSum(terms), 0, 1);
  });
}

/** Grey levels after JPEG's quantisation, before rounding. It transforms in two dimensions at once. */
export function applyJpeg(levels, width, height, { jpegStep, jpegSlope, jpegShift }) {
  const evaluateBasis = (frequency, position) =>
    Math.cos((Math.PI * frequency * (position + 0.5)) / 8) * Math.sqrt((frequency ? 2 : 1) / 8);
  const sumBlock = (getValue) => mapGrid(8, 8, getValue).reduce((total, value) => total + value);
  const blocks = new Map();
  function computeCoefficients(left, top) {
    const getLevel = (x, y) => levels[clamp(top + y, 0, height - 1) * width + clamp(left + x, 0, width - 1)];
    return mapGrid(8, 8, (u, v) => {
      const step = jpegStep * (1 + jpegSlope * (u + v));
      return step * Math.round(sumBlock((x, y) => getLevel(x, y) * evaluateBasis(u, x) * evaluateBasis(v, y)) / step);
    });
  }
  return mapGrid(width, height, (x, y) => {
    const [i, j] = [(x + jpegShift[0]) % 8, (y + jpegShift[1]) % 8];
    const name = `${x - i} ${y - j}`;
    const coefficients = blocks.getOrInsertComputed(name, () => computeCoefficients(x - i, y - j));
    return clamp(
      sumBlock((u, v) => coefficients[8 * v + u] * evaluateBasis(u, i) * evaluateBasis(v, j)),
      0,
      255,
    );
  });
}
