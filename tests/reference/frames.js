/** Mirrors tissue into a frame's holes, from up to `fillPx` away along each axis. Other holes become 0. */
export function extendTissue({ width, height, values }, isTissue, fillPx) {
  const clampPosition = (position, length) => Math.min(Math.max(position, 0), length - 1);
  const getIndex = (x, y) => clampPosition(y, height) * width + clampPosition(x, width);
  const steps = [];
  for (let dx = -fillPx; dx <= fillPx; dx++) for (let dy = -fillPx; dy <= fillPx; dy++) steps.push([dx, dy]);
  steps.sort(
    ([ax, ay], [bx, by]) => ax * ax + ay * ay - bx * bx - by * by || Math.abs(ax) - Math.abs(bx) || ax - bx || ay - by,
  );
  return Float64Array.from(values, (_, index) => {
    const [x, y] = [index % width, Math.floor(index / width)];
    const isInFrame = ([dx, dy]) => x + dx >= 0 && x + dx < width && y + dy >= 0 && y + dy < height;
    const step = steps.find(
      (candidate) => isInFrame(candidate) && isTissue(getIndex(x + candidate[0], y + candidate[1])),
    );
    if (!step) return 0;
    let depth = step.map((component, axis) =>
      2 * Math.abs(component) > Math.abs(step[1 - axis]) ? component - Math.sign(component) : component,
    );
    const getTargetIndex = () => getIndex(x + step[0] + depth[0], y + step[1] + depth[1]);
    while (!isTissue(getTargetIndex())) depth = depth.map((component) => Math.trunc(component / 2));
    return values[getTargetIndex()];
  });
}

/** Returns the conversions between samples and grey values in [0, 1]. */
export function createGreyScale({ range: [black, white], intensity }) {
  const warp = intensity === 'linear' ? (sample) => Math.log(Math.max(sample, black)) : (sample) => sample;
  const unwarp = intensity === 'linear' ? Math.exp : warp;
  const span = warp(white) - warp(black);
  return {
    convertToGrey: (sample) => Math.min(Math.max((warp(sample) - warp(black)) / span, 0), 1),
    convertToSample: (grey) => unwarp(warp(black) + grey * span),
  };
}

/** Returns the factor that restores an envelope's mean in `mask`. A pixel counts for at most 4 times the filtered mean. */
export function computeEnvelopeGain(before, after, mask) {
  const indices = [...mask.keys()].filter((index) => mask[index]);
  const computeMean = (getValue) => indices.reduce((sum, index) => sum + getValue(index), 0) / indices.length;
  const maxLevel = 4 * computeMean((index) => after[index]);
  const getWeight = (index) => Math.min(maxLevel / after[index], 1);
  return (
    computeMean((index) => getWeight(index) * before[index]) / computeMean((index) => getWeight(index) * after[index])
  );
}
