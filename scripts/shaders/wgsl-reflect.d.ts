// The package's main entry is CommonJS inside an ES module package, so Node can load only this file, which is untyped.
declare module 'wgsl_reflect/wgsl_reflect.module.js' {
  export const WgslReflect: new (
    source: string,
  ) => {
    uniforms: Variable[];
    /** Storage buffers and storage textures. */
    storage: Variable[];
    textures: Variable[];
    structs: TypeInfo[];
    entry: { compute: { name: string; attributes: { name: string; value: string | string[] }[] }[] };
  };

  interface Variable {
    name: string;
    binding: number;
    access: string;
    type: TypeInfo;
  }

  export interface TypeInfo {
    name: string;
    size: number;
    /** Structs have these. */
    members?: { name: string; offset: number; type: TypeInfo }[];
    /** Arrays have these. */
    format?: TypeInfo;
    count: number;
    stride: number;
  }
}
