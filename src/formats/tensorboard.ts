// TensorBoard event files: `Event` protobuf messages (tensorboard/compat/proto/event.proto) in TFRecord framing.

import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import CRC32C from 'crc-32/crc32c.js';
import type { Image } from '../data/image.ts';
import { concatBytes } from '../util/bytes.ts';
import { encodePng } from './images/png-codec.ts';

/** The field numbers of the messages that are written. */
const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5, sessionLog: 7 };
const SESSION_LOG = { status: 1 };
const SUMMARY = { value: 1 };
const VALUE = { tag: 1, simpleValue: 2, image: 4 };
const IMAGE = { height: 1, width: 2, colorspace: 3, encodedImageString: 4 };
const SESSION_STATUS_START = 1;
const CRC_MASK_DELTA = 0xa282ead8;

function encodeMaskedCrc(bytes: Uint8Array): Uint8Array {
  const crc = CRC32C.buf(bytes);
  return new BinaryWriter().fixed32((((crc >>> 15) | (crc << 17)) + CRC_MASK_DELTA) >>> 0).finish();
}

/** Encodes one record: its 64-bit length, the length's CRC, the event, and the event's CRC. */
function encodeEvent(step: number, writeContents: (event: BinaryWriter) => void): Uint8Array<ArrayBuffer> {
  const writer = new BinaryWriter();
  writer.tag(EVENT.wallTime, WireType.Bit64).double(Date.now() / 1000);
  writer.tag(EVENT.step, WireType.Varint).int64(step);
  writeContents(writer);
  const event = writer.finish();
  const length = new BinaryWriter().fixed64(event.length).finish();
  return concatBytes([length, encodeMaskedCrc(length), event, encodeMaskedCrc(event)]);
}

/** The first records of a file. They make TensorBoard discard what earlier files logged from `firstStep` on. */
export const encodeStartEvents = (firstStep: number) =>
  concatBytes([
    encodeEvent(0, (event) => event.tag(EVENT.fileVersion, WireType.LengthDelimited).string('brain.Event:2')),
    encodeEvent(firstStep, (event) => {
      event.tag(EVENT.sessionLog, WireType.LengthDelimited).fork();
      event.tag(SESSION_LOG.status, WireType.Varint).int32(SESSION_STATUS_START).join();
    }),
  ]);

function writeImage(writer: BinaryWriter, image: Image): void {
  writer.tag(VALUE.image, WireType.LengthDelimited).fork();
  writer.tag(IMAGE.height, WireType.Varint).int32(image.height);
  writer.tag(IMAGE.width, WireType.Varint).int32(image.width);
  writer.tag(IMAGE.colorspace, WireType.Varint).int32(image.channels);
  writer.tag(IMAGE.encodedImageString, WireType.LengthDelimited).bytes(encodePng(image)).join();
}

/** Encodes the scalars and images of one step, by tag. Undefined values are omitted. */
export const encodeSummaryEvent = (step: number, values: Record<string, number | Image | undefined>) =>
  encodeEvent(step, (event) => {
    event.tag(EVENT.summary, WireType.LengthDelimited).fork();
    for (const [tag, value] of Object.entries(values)) {
      if (value === undefined) continue;
      event.tag(SUMMARY.value, WireType.LengthDelimited).fork();
      event.tag(VALUE.tag, WireType.LengthDelimited).string(tag);
      if (typeof value === 'number') event.tag(VALUE.simpleValue, WireType.Bit32).float(value);
      else writeImage(event, value);
      event.join();
    }
    event.join();
  });
