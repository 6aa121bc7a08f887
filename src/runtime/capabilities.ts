/** The properties of a device that determine the choice of kernels. */
export interface Capabilities {
  name: string;
  /** The device is a CPU driver, such as lavapipe or SwiftShader. */
  software: boolean;
  /** A shader may run at any subgroup size between these. */
  minSubgroupSize: number;
  maxSubgroupSize: number;
  /** The side of the device's square f16 subgroup matrices with f32 sums, if it supports them. */
  matrixSize: 8 | 16 | undefined;
}

interface MatrixConfig {
  componentType: string;
  resultComponentType: string;
  M: number;
  N: number;
  K: number;
}

const MATRIX_FEATURES = ['shader-f16', 'subgroups', 'chromium-experimental-subgroup-matrix'];

/** The optional features and limits that Speckless can use, of those that the adapter has. None is required. */
export function preferredDeviceDescriptor(adapter: GPUAdapter): GPUDeviceDescriptor {
  const { features, limits } = adapter;
  return {
    requiredFeatures: [...MATRIX_FEATURES, 'timestamp-query'].filter((name) => features.has(name)) as GPUFeatureName[],
    requiredLimits: {
      maxBufferSize: limits.maxBufferSize,
      maxStorageBufferBindingSize: limits.maxStorageBufferBindingSize,
    },
  };
}

const adapterInfos = new WeakMap<GPUDevice, GPUAdapterInfo>();

/** Dawn for Node lists subgroup matrix configurations on the adapter only, and omits them from `device.adapterInfo`. */
export function setAdapterInfo(device: GPUDevice, info: GPUAdapterInfo): void {
  adapterInfos.set(device, info);
}

export function readCapabilities(device: GPUDevice): Capabilities {
  const { features } = device;
  const adapterInfo = adapterInfos.get(device) ?? device.adapterInfo;
  const { subgroupMatrixConfigs = [] } = adapterInfo as { subgroupMatrixConfigs?: Iterable<MatrixConfig> };
  const configs = MATRIX_FEATURES.every((name) => features.has(name)) ? [...subgroupMatrixConfigs] : [];
  const supportsSize = (size: number) =>
    configs.some(
      ({ componentType, resultComponentType, M, N, K }) =>
        componentType === 'f16' && resultComponentType === 'f32' && M === size && N === size && K === size,
    );
  return {
    name: adapterInfo.device.replace(/-+$/, '') || adapterInfo.description || adapterInfo.vendor,
    software: adapterInfo.isFallbackAdapter,
    minSubgroupSize: adapterInfo.subgroupMinSize ?? 4,
    maxSubgroupSize: adapterInfo.subgroupMaxSize ?? 128,
    matrixSize: ([16, 8] as const).find(supportsSize),
  };
}
