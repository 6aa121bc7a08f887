// The entry point of the codec pool's worker threads.
import { type CodecRunner, inlineCodecRunner } from '../formats/images/codecs.ts';

export default ([name, job]: Parameters<CodecRunner['run']>) => inlineCodecRunner.run(name, job);
