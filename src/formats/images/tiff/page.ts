// Reads a page's layout and the byte ranges of its strips or tiles.
import { getSampleRange } from '../../../data/levels.ts';
import { createTruncatedFileError } from '../../../util/bytes.ts';
import { describeStack, getSampleType, getStoredType, MAX_FRAME_BYTES, transposeSamples } from '../samples.ts';
import { FULL_RANGE_YCBCR } from '../ycbcr.ts';
import type { Directory } from './directory.ts';
import { COMPRESSIONS, getBlockBytes, JPEG, OLD_JPEG, type PageLayout, UNCOMPRESSED } from './pixels.ts';

const [WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE, YCBCR] = [0, 1, 2, 3, 6];

async function readPalette(page: Directory, bits: number) {
  const planes = await page.readNumbers('colourMap');
  if (planes.length !== 3 * 2 ** bits) throw new Error('the palette is damaged');
  // Entries have 16 bits, though some writers put 8-bit values in them.
  const shift = planes.some((value) => value > 255) ? 8 : 0;
  return transposeSamples(
    Uint8Array.from(planes, (value) => value >> shift),
    3,
  );
}

async function readYCbCr(page: Directory): Promise<Pick<PageLayout, 'ycbcr' | 'subsampling'>> {
  const [x = 2, y = 2] = await page.readNumbers('chromaSubsampling');
  const [lumaWeights, referenceCodes] = [
    await page.readNumbers('lumaWeights'),
    await page.readNumbers('referenceCodes'),
  ];
  if (![x, y].every((factor) => [1, 2, 4].includes(factor)))
    throw new Error(`the YCbCr subsampling is ${x} x ${y}; each factor must be 1, 2 or 4`);
  return {
    subsampling: [x, y],
    ycbcr: {
      lumaWeights: lumaWeights.length === 3 ? lumaWeights : FULL_RANGE_YCBCR.lumaWeights,
      referenceCodes: referenceCodes.length === 6 ? referenceCodes : FULL_RANGE_YCBCR.referenceCodes,
    },
  };
}

async function readLayout(page: Directory, photometric: number): Promise<PageLayout> {
  const [width, height] = [await page.readNumber('width', 0), await page.readNumber('height', 0)];
  const channels = await page.readNumber('samplesPerPixel', 1);
  const [bits = 1, ...otherBits] = await page.readNumbers('bitsPerSample');
  const compression = await page.readNumber('compression', UNCOMPRESSED);
  const kind = ([undefined, 'uint', 'int', 'float', 'uint'] as const)[await page.readNumber('sampleFormat', 1)];
  if (!COMPRESSIONS[compression]) {
    throw new Error(`TIFF compression ${compression} is not supported; use none, LZW, deflate, PackBits or JPEG`);
  }
  const isJpeg = compression === JPEG || compression === OLD_JPEG;
  const isYCbCr = photometric === YCBCR && channels === 3 && !isJpeg;
  const isKnown = photometric === PALETTE ? channels === 1 : photometric <= RGB || photometric === YCBCR;
  if (!isKnown || (isYCbCr && (bits !== 8 || kind !== 'uint'))) {
    throw new Error(`TIFF colour model ${photometric} is not supported; use grey, RGB, 8-bit YCbCr or a palette`);
  }
  if (!kind || otherBits.some((other) => other !== bits)) {
    throw new Error('complex samples and channels of mixed depth are not supported');
  }
  const isPacked = bits > 0 && bits < 16 && kind !== 'float';
  const layout: PageLayout = {
    ...{ width, height, channels, bits, compression, littleEndian: page.littleEndian },
    sampleType: getStoredType(kind, isPacked ? 8 * Math.ceil(bits / 8) : bits),
    hasReversedBits: !isJpeg && (await page.readNumber('fillOrder', 1)) === 2,
    predictor: compression === UNCOMPRESSED ? 1 : await page.readNumber('predictor', 1),
    planes: (await page.readNumber('planarConfiguration', 1)) === 2 ? channels : 1,
    blockWidth: await page.readNumber('tileWidth', width),
    blockHeight: await page.readNumber(
      'tileHeight',
      Math.min(height, (await page.readNumber('rowsPerStrip', 0)) || height),
    ),
    blockDepth: (await page.readNumber('tileDepth', 1)) || 1,
    palette: photometric === PALETTE ? await readPalette(page, bits) : undefined,
    jpeg: isJpeg ? { tables: await page.readBytes('jpegTables'), isRgb: photometric === RGB } : undefined,
    ...(isYCbCr ? await readYCbCr(page) : { subsampling: [1, 1] }),
  };
  const isSubsampled = layout.subsampling.some((factor) => factor > 1);
  if (isSubsampled && layout.planes * layout.blockDepth > 1) {
    throw new Error('subsampled YCbCr in separate planes or volumetric tiles is not supported');
  }
  if (
    layout.predictor > 1 &&
    (isSubsampled || bits % 8 !== 0 || (layout.sampleType === 'float16' && layout.predictor === 2))
  ) {
    throw new Error(`TIFF predictor ${layout.predictor} is not supported for these samples; save it without one`);
  }
  return layout;
}

/** Returns a page's validated layout, and the `StackInfo` of a file that contains only this page. */
export async function describePage(page: Directory) {
  const photometric = await page.readNumber('photometric', BLACK_IS_ZERO);
  const layout = await readLayout(page, photometric);
  const { width, height, channels, bits, palette } = layout;
  const sampleType = getSampleType(layout.sampleType);
  const info = describeStack({
    ...{ width, height, frames: await page.readNumber('imageDepth', 1), inverted: photometric === WHITE_IS_ZERO },
    ...(palette ? { channels: 3, sampleType: 'uint8' } : { channels, sampleType }),
    ...(!palette && bits > 8 && bits < 16 && { declaredRange: [...getSampleRange(sampleType, bits)] }),
    ...(layout.jpeg && { lossy: { method: 'ISO_10918_1' } }),
  });
  if (photometric < RGB && channels > 2) {
    info.warnings.push(`the pixels have ${channels} grey samples, which are read as colour; save slices as pages`);
  }
  return { layout, info };
}

export interface BlockRange {
  offset: number;
  length: number;
}

async function readBlockRanges(page: Directory, { compression }: PageLayout) {
  const tiles = await page.readNumbers('tileOffsets');
  const offsets = tiles.length > 0 ? tiles : await page.readNumbers('stripOffsets');
  const lengths = await page.readNumbers(tiles.length > 0 ? 'tileByteCounts' : 'stripByteCounts');
  // An old-style JPEG's header may precede its single strip.
  const jpegOffset = compression === OLD_JPEG && offsets.length === 1 && (await page.readNumber('oldJpegOffset', 0));
  if (!jpegOffset) return { offsets, lengths };
  const stripEnd = (offsets[0] as number) + (lengths[0] ?? 0);
  return {
    offsets: [jpegOffset],
    lengths: [Math.max(stripEnd - jpegOffset, await page.readNumber('oldJpegByteCount', 0))],
  };
}

/**
 * Groups a page's blocks (strips or tiles) into slabs, each containing the same slices; a 2-D page has one slab. Throws
 * if a block is outside the file or too short for its pixels.
 */
export async function locateSlabs(page: Directory, layout: PageLayout, depth: number, fileBytes: number) {
  const { width, height, blockWidth, blockHeight, blockDepth, planes, compression } = layout;
  const { offsets, lengths } = await readBlockRanges(page, layout);
  const [blockColumnCount, blockRowCount] = [Math.ceil(width / blockWidth), Math.ceil(height / blockHeight)];
  const [slabCount, blocksPerPlane] = [Math.ceil(depth / blockDepth), blockColumnCount * blockRowCount];
  const slabBytes = planes * blocksPerPlane * getBlockBytes(layout, blockDepth * blockHeight);
  if (!(offsets.length >= slabCount * planes * blocksPerPlane && slabBytes <= 2 * MAX_FRAME_BYTES)) {
    throw new Error(`the strips or tiles do not match the page size, ${width} x ${height}`);
  }
  let storedBytes = 0;
  const slabs = Array.from({ length: slabCount }, (_, slab) => {
    const sliceCount = Math.min(blockDepth, depth - slab * blockDepth);
    const blocks = Array.from({ length: planes * blocksPerPlane }, (_, index): BlockRange => {
      const storedIndex =
        (Math.floor(index / blocksPerPlane) * slabCount + slab) * blocksPerPlane + (index % blocksPerPlane);
      const rowCount = Math.min(
        blockHeight,
        height - blockHeight * (Math.floor(index / blockColumnCount) % blockRowCount),
      );
      const requiredBytes = getBlockBytes(layout, (sliceCount - 1) * blockHeight + rowCount);
      const offset = offsets[storedIndex] as number;
      const length = compression === UNCOMPRESSED ? requiredBytes : (lengths[storedIndex] ?? 0);
      if (offset + length > fileBytes || length * (COMPRESSIONS[compression]?.maxRatio ?? 1) < requiredBytes)
        throw createTruncatedFileError();
      storedBytes += length;
      return { offset, length };
    });
    return { layout, blocks, sliceCount };
  });
  return { slabs, storedBytes };
}
