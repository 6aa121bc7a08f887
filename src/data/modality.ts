export const MODALITIES = ['ultrasound', 'oct'] as const;
export type Modality = (typeof MODALITIES)[number];
