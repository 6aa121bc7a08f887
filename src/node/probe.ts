// Runs as a child process, and exits with 0 if Dawn finds an adapter.
import { listAdapters } from './dawn.ts';

process.exitCode = (await listAdapters()).length > 0 ? 0 : 1;
