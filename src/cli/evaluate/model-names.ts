import { parse, sep } from 'node:path';

/**
 * Names each model by its file name, without the extension. Equal names are extended with their directories, as in
 * `run1/model` and `run2/model`. A name that is still equal to an earlier one, or is in `reservedNames`, gets a number.
 */
export function createModelNames(files: string[], reservedNames: string[]): string[] {
  const paths = files.map((file) => {
    const { dir, name, base, ext } = parse(file);
    return [...dir.split(sep).filter(Boolean), /^\.(safetensors|onnx)$/i.test(ext) ? name : base];
  });
  const usedNames = new Set(reservedNames);
  return paths.map((path) => {
    const otherPaths = paths.filter((otherPath) => otherPath.join(sep) !== path.join(sep));
    const formatSuffix = (segments: string[], depth: number) => segments.slice(-depth).join('/');
    let depth = 1;
    while (
      depth < path.length &&
      otherPaths.some((otherPath) => formatSuffix(otherPath, depth) === formatSuffix(path, depth))
    )
      depth++;
    const suffix = formatSuffix(path, depth);
    let name = suffix;
    for (let number = 2; usedNames.has(name); number++) name = `${suffix} (${number})`;
    usedNames.add(name);
    return name;
  });
}
