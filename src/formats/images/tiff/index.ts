export { readStack } from './read.ts';
export { createEncoding } from './write.ts';
