import type { Region } from './buffers.ts';
import { locateLine, removeLineMarkers } from './line-markers.ts';
import { encodeStructs, type Struct } from './struct.ts';

/** A storage buffer or a texture of a shader. Binding 0 is always its uniform `Params`. */
export interface Binding {
  name: string;
  index: number;
  writable: boolean;
}

/** A `.wgsl` file, as compiled by scripts/shaders/generate.ts. */
export interface Shader<Options, Params, BufferName extends string> {
  name: string;
  bindings: (Binding & { name: BufferName })[];
  params: Struct<Params>;
  /** The WGSL of one variant, with the markers of line-markers.ts. */
  source(options: Options): string;
}

export type Grid = readonly [number, number?, number?];

/** One kernel dispatch as plain data. Creating one does not access a device. */
export interface Dispatch {
  name: string;
  /** Dispatches with equal keys share a pipeline. */
  variantKey: string;
  source(): string;
  /** The `.wgsl` file and line, as `FILE:LINE`, from which a 1-based line of `source()` was generated. */
  locateLine?(lineNumber: number): string | undefined;
  params: Uint8Array<ArrayBuffer>;
  buffers: (Binding & { region: Region })[];
  /** Each is bound as its first layer and mip level. */
  textures?: (Binding & { texture: GPUTexture })[];
  workgroups: Grid;
  /** For work whose size varies between replays: the part of `workgroups` to run now. With an x of 0, none runs. */
  activeWorkgroups?: () => Grid;
  /** The estimated cost in memory reads, if it far exceeds what the buffer sizes suggest. See submissions.ts. */
  taps?: number;
}

interface DispatchDescriptor<Options, Params, BufferName extends string> {
  options: Options;
  params: Params;
  /** Buffers that this variant does not declare are left out. */
  buffers: { [Name in BufferName]?: Region };
  textures?: { [Name in BufferName]?: GPUTexture };
  workgroups: Grid;
}

/** The type of a shader's `Params`. */
export type ShaderParams<ShaderType extends { params: Struct<unknown> }> = NonNullable<ShaderType['params']['value']>;

export function createDispatch<Options, Params, BufferName extends string>(
  shader: Shader<Options, Params, BufferName>,
  { options, params, buffers, textures, workgroups }: NoInfer<DispatchDescriptor<Options, Params, BufferName>>,
): Dispatch {
  return {
    name: shader.name,
    variantKey: shader.name + JSON.stringify(options),
    source: () => removeLineMarkers(shader.source(options)),
    locateLine: (lineNumber) => locateLine(shader.source(options), lineNumber),
    params: encodeStructs(shader.params, [params]),
    buffers: shader.bindings.flatMap((binding) => {
      const region = buffers[binding.name];
      return region ? [{ ...binding, region }] : [];
    }),
    textures: shader.bindings.flatMap((binding) => {
      const texture = textures?.[binding.name];
      return texture ? [{ ...binding, texture }] : [];
    }),
    workgroups,
  };
}
