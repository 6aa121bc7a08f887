import { getSystemErrorMap } from 'node:util';
import { getErrorMessage } from '../data/schema.ts';
import { NotAnImageError } from '../data/stack.ts';

/**
 * Wraps `cause` in an error that starts with `file`: "ENOENT: no such file or directory, open ..." becomes "FILE: no
 * such file or directory".
 */
export function createFileError(file: string, cause: unknown): Error {
  const [, description = getErrorMessage(cause)] =
    getSystemErrorMap().get((cause as NodeJS.ErrnoException).errno ?? 0) ?? [];
  return new (cause instanceof NotAnImageError ? NotAnImageError : Error)(`${file}: ${description}`, { cause });
}

export const addFileContext = <Result>(file: string, pending: Promise<Result>): Promise<Result> =>
  pending.catch((cause) => Promise.reject(createFileError(file, cause)));
