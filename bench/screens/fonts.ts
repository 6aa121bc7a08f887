// The fonts of generated screens. No family is in both sets, so scores are measured on fonts that training never saw.
import { fileURLToPath } from 'node:url';
import { GlobalFonts } from '@napi-rs/canvas';

export type ScreenSet = 'training' | 'test';
export type Script = 'latin' | 'cyrillic' | 'japanese';

export interface Font {
  family: string;
  script: Script;
}

function registerFont(modulePath: string, script: Script = 'latin'): Font {
  const family = modulePath.replaceAll(/\W/g, '');
  if (!GlobalFonts.registerFromPath(fileURLToPath(import.meta.resolve(modulePath)), family))
    throw new Error(`cannot load the font ${modulePath}`);
  return { family, script };
}

/** Each of `variants` is a script, a weight and a style, as in Fontsource's file names. */
const registerFamily = (name: string, ...variants: `${Script}-${string}`[]) =>
  variants.map((variant) =>
    registerFont(`@fontsource/${name}/files/${name}-${variant}.woff2`, variant.split('-')[0] as Script),
  );

const REGULAR_AND_BOLD = ['latin-400-normal', 'latin-700-normal'] as const;

export const FONTS: Record<ScreenSet, Font[]> = {
  training: [
    ...registerFamily('arimo', ...REGULAR_AND_BOLD, 'latin-500-normal', 'latin-400-italic', 'cyrillic-400-normal'),
    ...registerFamily('open-sans', ...REGULAR_AND_BOLD, 'latin-500-normal', 'latin-600-normal'),
    ...registerFamily('cousine', ...REGULAR_AND_BOLD),
    ...registerFamily('tinos', ...REGULAR_AND_BOLD),
    ...registerFamily('oswald', 'latin-400-normal'),
    ...registerFamily('michroma', 'latin-400-normal'),
    ...registerFamily('vt323', 'latin-400-normal'),
    ...registerFamily('dotgothic16', 'latin-400-normal', 'japanese-400-normal'),
  ],
  test: [
    ...['Sans', 'Sans-Bold', 'SansMono', 'SansCondensed'].map((name) =>
      registerFont(`dejavu-fonts-ttf/ttf/DejaVu${name}.ttf`),
    ),
    ...registerFamily('lato', ...REGULAR_AND_BOLD),
    ...registerFamily('pt-serif', 'latin-400-normal', 'cyrillic-400-normal'),
  ],
};
