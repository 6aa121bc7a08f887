// Runs the user's ffmpeg and ffprobe.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onExit } from 'signal-exit';
import { suppressUnhandledRejection } from '../../util/ordered-queue.ts';
import { getErrorCode } from '../file-system.ts';

const INSTALL_COMMANDS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'brew install ffmpeg',
  win32: 'winget install ffmpeg',
};
const MAX_LOG_LENGTH = 4096;

/** Playlists and other formats that refer to further files or to URLs are not among these. */
const DEMUXERS = 'mov,avi,matroska,gif,mpegts,mpeg,mpegvideo,h264,hevc';

/** The `file:` prefix prevents a path from being parsed as an option or as another protocol. */
export const toFileUrl = (path: string) => `file:${path}`;

/** The arguments that open a video, either at `path` or from stdin. `cache:` makes stdin seekable, as MP4 requires. */
export const listInputArguments = (path?: string) => [
  ...['-format_whitelist', DEMUXERS],
  ...(path === undefined
    ? ['-protocol_whitelist', 'cache,pipe', '-read_ahead_limit', '-1', '-i', 'cache:pipe:0']
    : ['-protocol_whitelist', 'file', '-i', toFileUrl(path)]),
];

/** Returns the first line of `log`, which is the cause, without its source's address or file name. */
const extractCause = (log: string) =>
  log
    .trim()
    .split(/[\r\n]/, 1)[0]
    ?.replace(/^(\[[^\]]* @ [^\]]*\] |(file|cache):.*: )+/, '');

/** Starts `program`. Disposal ends the process, if it is still running. `failure` starts the message of its error. */
export async function startProgram(program: 'ffmpeg' | 'ffprobe', args: string[], failure: string) {
  // A detached process does not get the terminal's SIGINT, on which ffmpeg would finish a partial file as if complete.
  const child = spawn(program, ['-v', 'error', ...args], { detached: process.platform !== 'win32', windowsHide: true });
  await once(child, 'spawn').catch((cause) => {
    if (getErrorCode(cause) !== 'ENOENT') throw new Error(`${program} cannot be started (${cause.code})`, { cause });
    const command = INSTALL_COMMANDS[process.platform] ?? 'sudo apt install ffmpeg';
    throw new Error(`video needs ffmpeg, and ${program} is not on the PATH; install it with "${command}"`, { cause });
  });
  const killProcess = () => void child.kill('SIGKILL');
  const removeExitHandler = onExit(killProcess);
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    if (log.length < MAX_LOG_LENGTH) log += text;
  });
  // A write fails only if the process has exited, which `completion` reports with the cause.
  child.stdin.on('error', () => {});
  const completion = suppressUnhandledRejection(
    once(child, 'close').then(([code, signal]) => {
      removeExitHandler();
      if (code === 0) return;
      const cause = extractCause(log) || (signal ? `ended by ${signal}` : `exit code ${code}`);
      const hint = /Unrecognized option/.test(cause) ? '; ffmpeg 5.1 or later is required' : '';
      // The code lets a directory job stop when the disk is full.
      const fields = /No space left on device/.test(log) && { code: 'ENOSPC' };
      throw Object.assign(new Error(`${failure} (${program}: ${cause})${hint}`), fields);
    }),
  );
  return {
    stdin: child.stdin,
    stdout: child.stdout,
    /** Resolves when the process has exited successfully. */
    completion,
    async [Symbol.asyncDispose]() {
      killProcess();
      child.stdout.destroy();
      await completion.catch(() => {});
    },
  };
}
