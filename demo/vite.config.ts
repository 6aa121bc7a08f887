import { defineConfig } from 'vite';
import { createManualPlugin } from './manual.ts';

export default defineConfig({
  // Relative, so that the built page can be served from any directory.
  base: './',
  plugins: [createManualPlugin()],
  build: {
    outDir: '../out/demo',
    emptyOutDir: true,
    modulePreload: false,
    license: { fileName: 'licenses.md' },
    chunkSizeWarningLimit: 5000,
  },
  preview: { host: '127.0.0.1' },
});
