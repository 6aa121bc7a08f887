declare module '#codecs/*' {
  /** Starts a WebAssembly module. */
  export default function start(options: object): Promise<unknown>;
}

declare module 'jpeg-lossless-decoder-js' {
  export class Decoder {
    /** The row that decoding has reached. */
    yLoc: number;
    stream: { index: number };
    decode(buffer: ArrayBuffer, offset: number, length: number): Uint8Array<ArrayBuffer> | Uint16Array<ArrayBuffer>;
  }
}
