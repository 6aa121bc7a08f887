import type { ByteSource } from '../../../util/bytes.ts';
import { createBufferedSource, createTruncatedFileError, readExactBytes } from '../../../util/bytes.ts';
import { mapInOrder } from '../../../util/ordered-queue.ts';
import { countElements } from '../../arrays.ts';
import { computeMaxFramesInFlight } from '../codecs.ts';
import type { ReadContext } from '../format.ts';
import { applyOrientation, applyOrientationToInfo } from '../orientation.ts';
import { describeStack, getFrameBytes, MAX_FRAMES } from '../samples.ts';
import { countUnlistedFrames, parseSpacing, readDeclaredAxes, readTiffMetadata } from './calibration.ts';
import { readDirectories } from './directory.ts';
import { type BlockRange, describePage, locateSlabs } from './page.ts';
import { decodePage, UNCOMPRESSED } from './pixels.ts';

const THUMBNAIL_OR_MASK = 0b101;

/** Buffers the source so that small adjacent blocks share one read. */
async function readBlocks(source: ByteSource, blocks: BlockRange[]): Promise<Uint8Array[]> {
  const file = blocks.length > 1 ? createBufferedSource(source, 2 ** 18) : source;
  const result = [];
  for (const { offset, length } of blocks) result.push(await readExactBytes(file, offset, length));
  return result;
}

async function* readPages(source: ByteSource) {
  for await (const page of readDirectories(createBufferedSource(source, 2 ** 12))) {
    if ((await page.readNumber('subfileType', 0)) & THUMBNAIL_OR_MASK) continue;
    const { layout, info } = await describePage(page);
    yield { page, layout, info, ...(await locateSlabs(page, layout, info.frames, source.size)) };
  }
}

/** Also checks that all pages have one size and type. */
async function countListedFrames(source: ByteSource): Promise<number> {
  const kinds = new Set<string>();
  let [pageCount, frameCount, listedBytes] = [0, 0, 0];
  for await (const { info, storedBytes } of readPages(source)) {
    kinds.add([info.width, info.height, info.channels, info.sampleType, info.inverted].join());
    pageCount++;
    frameCount += info.frames;
    listedBytes += storedBytes;
    if (kinds.size > 1) throw new Error(`page ${pageCount} differs from the first in size or type; split the file`);
    if (listedBytes > source.size)
      throw new Error(`the pages declare ${listedBytes} bytes of data, but the file has ${source.size}`);
    if (frameCount > MAX_FRAMES) break;
  }
  return frameCount;
}

export async function readStack(source: ByteSource, { codecs }: ReadContext) {
  const { value: first } = await readPages(source).next();
  if (!first) throw new Error('the TIFF has no pages');
  const { page, layout, slabs, storedBytes } = first;
  const listedCount = await countListedFrames(source);
  const metadata = await readTiffMetadata(page);
  const declaredAxes = readDeclaredAxes(metadata, layout);
  const declaredCount = countElements(declaredAxes.map(({ size }) => size));
  const unlistedCount = (await page.readNumbers('stkPlanes')).length || countUnlistedFrames(metadata, declaredAxes);
  const isUnlisted = listedCount === 1 && layout.compression === UNCOMPRESSED && unlistedCount > 1;
  const frames = isUnlisted ? unlistedCount : listedCount;
  const stored = describeStack({
    ...first.info,
    frames,
    spacingMm: parseSpacing(metadata),
    extraAxes: declaredCount === frames ? declaredAxes : undefined,
  });
  const expectedCount = Math.max(declaredCount, unlistedCount);
  if (expectedCount > 1 && expectedCount !== frames) {
    stored.warnings.push(
      `the metadata describes ${expectedCount} frames, but the file has ${frames}; the declared axes are not used`,
    );
  }
  if (isUnlisted && (slabs[0]?.blocks[0]?.offset ?? 0) + frames * storedBytes > source.size)
    throw createTruncatedFileError();

  async function* listSlabs() {
    if (!isUnlisted) for await (const listed of readPages(source)) yield* listed.slabs;
    for (let index = 0; isUnlisted && index < frames; index++) {
      const blocks = slabs[0]?.blocks.map(({ offset, length }) => ({ offset: offset + index * storedBytes, length }));
      yield { layout, blocks: blocks ?? [], sliceCount: 1 };
    }
  }
  const orientation = await page.readNumber('orientation', 1);
  async function* readFrames() {
    const frameLength = stored.width * stored.height * stored.channels;
    const concurrency = computeMaxFramesInFlight(codecs, layout.blockDepth * getFrameBytes(stored));
    const decoded = mapInOrder(listSlabs(), concurrency, async (slab) => {
      const job = { ...slab, blocks: await readBlocks(source, slab.blocks) };
      return slab.layout.compression === UNCOMPRESSED ? decodePage(job) : codecs.run('decodeTiffPage', job);
    });
    for await (const samples of decoded) {
      for (let start = 0; start < samples.length; start += frameLength) {
        const frame = samples.length === frameLength ? samples : samples.slice(start, start + frameLength);
        yield applyOrientation(frame, stored, orientation);
      }
    }
  }
  return {
    info: applyOrientationToInfo(stored, orientation),
    header: orientation > 4 ? undefined : () => metadata,
    frames: readFrames,
  };
}
