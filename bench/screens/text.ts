import { createArray } from '../../src/util/math.ts';
import type { Random } from '../../src/util/random.ts';
import type { Font, Script } from './fonts.ts';
import { formatGrey, type Layers, selectItem } from './layers.ts';

export interface TextStyle {
  font: Font;
  sizePx: number;
  colour: string;
  /** A black outline or shadow, or a dark box behind the text. */
  backing?: 'outline' | 'shadow' | 'panel';
  letterSpacingPx?: number;
}

const ALPHABETS: Record<Script, string> = {
  latin: 'aaabcddeeeefghhiiijkllmmnnnooopqrrrsssttuuvwxyz',
  cyrillic: 'аабвгдеежзиийклмнноопрстуфхцчшыэюя',
  japanese: 'あいうかさたなはまやらカサタナハマ山田川本中村佐藤高橋病院検査肝臓右左',
};

/** Returns random words. Only Latin fonts have digits and punctuation for dates, identifiers and settings. */
export function drawPhrase(random: Random, script: Script, wordCount: number): string {
  const drawCharacters = (alphabet: string, min: number, max: number) =>
    createArray(random.integer(min, max), () => selectItem(random, alphabet)).join('');
  const drawDigits = (min: number, max = min) => drawCharacters('01234567890112', min, max);
  const drawLetters = (min: number, max: number) => drawCharacters(ALPHABETS[script], min, max);
  const drawCapitals = () => drawLetters(2, 9).toUpperCase();
  const drawName = () => drawLetters(1, 1).toUpperCase() + drawLetters(2, 8);
  const latinDrawers = [
    () => drawDigits(2, 9),
    () => [drawDigits(2), drawDigits(2), drawDigits(2, 4)].join(selectItem(random, '/-.:')),
    () => `${drawDigits(1, 2)}.${drawDigits(1, 2)}${selectItem(random, ['cm', ' mm', 'MHz', '%', 'dB'])}`,
    () => `${drawCapitals()}${selectItem(random, ',^=:_')}${drawCapitals()}`,
    () => drawLetters(2, 8),
  ];
  const drawers = [drawCapitals, drawCapitals, drawName, drawName, ...(script === 'latin' ? latinDrawers : [])];
  return createArray(wordCount, () => selectItem(random, drawers)()).join(' ');
}

/** Paints `text` with the left end of its baseline at `position`. */
export function paintText(layers: Layers, text: string, position: readonly number[], style: TextStyle, radians = 0) {
  const { font, sizePx, colour, backing, letterSpacingPx = 0 } = style;
  const getPlacedContext = (pixelClass: 'text' | 'panel') => {
    const context = layers.getContext(pixelClass);
    context.resetTransform();
    context.translate(Math.round(position[0]), Math.round(position[1]));
    context.rotate(radians);
    return context;
  };
  const context = getPlacedContext('text');
  Object.assign(context, { font: `${sizePx}px ${font.family}`, letterSpacing: `${letterSpacingPx}px` });
  Object.assign(context, { fillStyle: 'black', strokeStyle: 'black', lineWidth: 2, lineJoin: 'round' });
  if (backing === 'outline') context.strokeText(text, 0, 0);
  if (backing === 'shadow') context.fillText(text, 1, 1);
  if (backing === 'panel') {
    const panel = getPlacedContext('panel');
    panel.fillStyle = formatGrey(0);
    panel.fillRect(-2, -sizePx, Math.ceil(context.measureText(text).width) + 4, Math.round(1.3 * sizePx));
    panel.resetTransform();
  }
  context.fillStyle = colour;
  context.fillText(text, 0, 0);
}
