/**
 * All of `speckless`, with a device through Dawn, and files.
 * @module speckless/node
 */

export type { StackFile } from '../data/stack.ts';
export type { ChannelFile } from '../formats/channel/open.ts';
export type { AssumedValue, ChannelFileOptions, RecordingDescription } from '../formats/channel/recording.ts';
export type { StackFileWriter } from '../formats/images/writer.ts';
export * from '../index.ts';
export { readChannelData, readScatterers, readSetup, writeUff } from './acoustic-files.ts';
export { listAdapters } from './dawn.ts';
export { type DeviceOptions, openDevice } from './device.ts';
export { readImage, readModel } from './files.ts';
export { createStackFile, openStackFile, writeImage } from './stack-files.ts';
