import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: { include: ['tests/platforms/*.slow.js'], pool: 'forks', maxWorkers: 2, testTimeout: 900_000 },
});
