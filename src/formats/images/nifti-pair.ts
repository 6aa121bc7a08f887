// A NIfTI or Analyze pair is a header, NAME.hdr, and its data, NAME.img. Either may be gzipped.
import type { ByteSource } from '../../util/bytes.ts';
import type { ReadContext } from './format.ts';
import { PAIR_EXTENSION } from './signatures.ts';

/** Opens the pair's file with `extension`, using the letter case of the extension of `fileName`. */
export async function openPairFile(
  extension: 'hdr' | 'img',
  { fileName, openSiblingFile }: Omit<ReadContext, 'codecs'>,
): Promise<ByteSource> {
  const baseName = fileName.replace(/^.*[\\/]/, '');
  const [, inputExtension] = PAIR_EXTENSION.exec(baseName) ?? [];
  if (!inputExtension || !openSiblingFile)
    throw new Error('the file is the header of a .hdr/.img pair, and the .img file was not provided');
  const isUpperCase = inputExtension === inputExtension.toUpperCase();
  const name = baseName.replace(PAIR_EXTENSION, `.${isUpperCase ? extension.toUpperCase() : extension}`);
  return openSiblingFile(name)
    .catch(() => openSiblingFile(`${name}.gz`))
    .catch((cause) => Promise.reject(new Error(`${name} is not in the same directory, or is a link`, { cause })));
}
