// A Vite plugin that renders the project's Markdown files to `manual/`, so that the page's links work on any host.
import { globSync, readFileSync } from 'node:fs';
import { join, posix, sep } from 'node:path';
import { Marked } from 'marked';
import { gfmHeadingId } from 'marked-gfm-heading-id';
import type { Plugin } from 'vite';

const PROJECT_DIRECTORY = join(import.meta.dirname, '..');
const readProjectFile = (path: string) => readFileSync(join(PROJECT_DIRECTORY, path));
const getPagePath = (path: string) => path.replace(/\.md(?=#|$)/, '.html');

/** Renders the Markdown file at `path`, and adds the other files that it links to to `linkedPaths`. */
function renderPage(path: string, linkedPaths: Set<string>): string {
  const marked = new Marked(gfmHeadingId(), {
    walkTokens(token) {
      if ((token.type !== 'link' && token.type !== 'image') || /^(\w+:|#)/.test(token.href)) return;
      const pagePath = getPagePath(token.href);
      if (pagePath === token.href) linkedPaths.add(posix.join(path, '..', token.href));
      token.href = pagePath;
    },
  });
  const rootPath = posix.relative(posix.dirname(path), '.') || '.';
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Speckless manual: ${posix.basename(path, '.md')}</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="${rootPath}/manual.css">
<nav><a href="${rootPath}/../index.html">Demo</a> · <a href="${rootPath}/README.html">Manual</a></nav>
<main>${marked.parse(readProjectFile(path).toString())}</main>`;
}

export const createManualPlugin = (): Plugin => ({
  name: 'manual',
  generateBundle() {
    const emitFile = (path: string, source: string | Uint8Array) =>
      this.emitFile({ type: 'asset', fileName: `manual/${path}`, source });
    const linkedPaths = new Set<string>();
    for (const file of globSync(['README.md', 'CHANGELOG.md', 'docs/**/*.md'], { cwd: PROJECT_DIRECTORY })) {
      const path = file.replaceAll(sep, '/');
      emitFile(getPagePath(path), renderPage(path, linkedPaths));
    }
    for (const path of linkedPaths) {
      try {
        emitFile(path, readProjectFile(path));
      } catch (error) {
        this.warn(`the manual links to ${path}, which cannot be copied: ${error}`);
      }
    }
    emitFile('manual.css', readProjectFile('demo/manual.css'));
  },
});
