// Finds which transmit filled which rows of a Verasonics receive buffer, from `Receive`, `Event` and `SeqControl`.
import { computeSum } from '../../util/math.ts';
import { type Container, readNumber, readOptionalNumber, readOptionalNumbers } from '../arrays.ts';

/** One `Receive` entry of a buffer's first frame. */
export interface ReceiveEvent {
  /** The paths of its `Receive` and `TX` entries. */
  receive: string;
  transmit: string;
  /** Its index in `Event`. */
  eventIndex?: number;
}

const ACCUMULATE_MODE = 1;

/** Returns the path of the entry that a field refers to. MATLAB counts from 1. */
export function selectEntry(entries: string[], name: string, number: number): string {
  const entry = entries[number - 1];
  if (!entry) throw new Error(`the sequence uses ${name}(${number}), but ${name} has ${entries.length} entries`);
  return entry;
}

export function readSequence(file: Container) {
  const [receives = [], transmits = [], events = [], controls = []] = ['Receive', 'TX', 'Event', 'SeqControl'].map(
    (name) => file.listEntries(name),
  );
  if (receives.length === 0 || transmits.length === 0)
    throw new Error(
      `the workspace has no ${receives.length === 0 ? 'Receive' : 'TX'}; save all of it after the acquisition`,
    );
  const buffers = receives.map((receive) => readNumber(file, `${receive}/bufnum`, 1));
  const frames = receives.map((receive) => readNumber(file, `${receive}/framenum`, 1));
  const eventReceives = events.map((event) => readNumber(file, `${event}/rcv`, 0) - 1);

  /** Lists the acquisitions of the first frame of `buffer`, in the order of their rows. */
  function listReceiveEvents(buffer: number): ReceiveEvent[] {
    const indices = [...receives.keys()].filter((index) => buffers[index] === buffer);
    const firstFrame = indices.reduce((min, index) => Math.min(min, frames[index] as number), Infinity);
    // An accumulating acquisition adds to the rows of an earlier one.
    const storing = indices.filter(
      (index) =>
        frames[index] === firstFrame && readOptionalNumber(file, `${receives[index]}/mode`) !== ACCUMULATE_MODE,
    );
    if (events.length === 0 && transmits.length !== 1 && transmits.length !== storing.length)
      throw new Error(
        `the workspace has no Event to pair its ${transmits.length} TX entries with ${storing.length} acquisitions`,
      );
    const readFirstRow = (index: number) => readNumber(file, `${receives[index]}/startSample`);
    return storing
      .sort((a, b) => readFirstRow(a) - readFirstRow(b))
      .flatMap((index, position) => {
        const receive = receives[index] as string;
        if (events.length === 0) return { receive, transmit: transmits[position % transmits.length] as string };
        const eventIndex = eventReceives.indexOf(index);
        const number = eventIndex < 0 ? 0 : readNumber(file, `${events[eventIndex]}/tx`);
        return number === 0 ? [] : { receive, transmit: selectEntry(transmits, 'TX', number), eventIndex };
      });
  }

  /** Returns the time from an event to the next acquisition: 0 if it acquires nothing, and NaN if it is not set. */
  function readIntervalUs(event: string): number {
    const control = readOptionalNumbers(file, `${event}/seqControl`)
      .map((number) => controls[number - 1])
      .find((entry) => entry && file.getText(`${entry}/command`) === 'timeToNextAcq');
    if (control) return readNumber(file, `${control}/argument`, Number.NaN);
    return readOptionalNumber(file, `${event}/tx`) || readOptionalNumber(file, `${event}/rcv`) ? Number.NaN : 0;
  }

  /**
   * Returns the rate of acquisitions at `first`, and of frames. The next frame starts at `repetition`, or else in the
   * buffer's next frame.
   */
  function readRatesHz({ eventIndex: start }: ReceiveEvent, repetition?: ReceiveEvent): [pulse: number, frame: number] {
    if (start === undefined) return [Number.NaN, Number.NaN];
    const first = eventReceives[start] as number;
    const end =
      repetition?.eventIndex ??
      eventReceives.findIndex(
        (other, index) =>
          index > start &&
          buffers[other] === buffers[first] &&
          frames[other] !== frames[first] &&
          readNumber(file, `${receives[other]}/startSample`) === readNumber(file, `${receives[first]}/startSample`),
      );
    return [
      1e6 / readIntervalUs(events[start] as string),
      1e6 / computeSum(events.slice(start, Math.max(end, start)).map(readIntervalUs)),
    ];
  }
  return { bufferNumbers: [...new Set(buffers)].sort((a, b) => a - b), listReceiveEvents, readRatesHz };
}
