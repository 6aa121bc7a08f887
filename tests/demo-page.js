// Drives the demo page in Chromium, for demo.test.js.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { decodePng } from '../src/formats/images/png-codec.ts';

const AXE_SOURCE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

/** Runs in the page before its scripts, and defines `testHooks`. */
function installHooks() {
  const GATED_METHODS = {
    readback: [GPUBuffer, 'mapAsync'],
    blobRead: [Blob, 'arrayBuffer'],
  };
  const gates = new Map();
  globalThis.testHooks = {
    devices: [],
    /** Suspends the next call of a method in `GATED_METHODS` until `openGate`. Other calls are not affected. */
    closeGate(name) {
      const [{ prototype }, method] = GATED_METHODS[name];
      const original = prototype[method];
      const gate = { reached: Promise.withResolvers(), opened: Promise.withResolvers() };
      gate.restore = () => Object.assign(prototype, { [method]: original });
      gates.set(name, gate);
      prototype[method] = async function (...args) {
        gate.restore();
        gate.reached.resolve();
        await gate.opened.promise;
        return original.apply(this, args);
      };
    },
    /** Unlike polling on animation frames, this uses no CPU time while it waits. */
    async waitForSelector(selector) {
      let notify;
      const observer = new MutationObserver(() => notify());
      observer.observe(document, { subtree: true, childList: true, attributes: true });
      while (!document.querySelector(selector))
        await new Promise((resolve) => {
          notify = resolve;
        });
      observer.disconnect();
    },
    waitForGate: (name) => gates.get(name).reached.promise,
    openGates() {
      for (const { restore, opened } of gates.values()) {
        restore();
        opened.resolve();
      }
      gates.clear();
    },
  };

  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    testHooks.devices.push(await requestDevice.call(this, descriptor));
    return testHooks.devices.at(-1);
  };
  // A WebGPU canvas discards its texture once presented, so this saves a copy.
  const { getCurrentTexture } = GPUCanvasContext.prototype;
  GPUCanvasContext.prototype.getCurrentTexture = function () {
    queueMicrotask(() => Object.assign(this.canvas, { snapshot: this.canvas.toDataURL() }));
    return getCurrentTexture.call(this);
  };
}

/** Opens `url` in a new context. `initScript` runs before the page's scripts. */
export async function openDemoPage(browser, url, viewport, initScript) {
  const page = await browser.newPage({ viewport, reducedMotion: 'reduce' });
  page.setDefaultTimeout(150_000);
  const [errors, requests] = [[], []];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => ['error', 'warning'].includes(message.type()) && errors.push(message.text()));
  page.on('request', (request) => requests.push(`${request.method()} ${request.url()}`));
  await page.addInitScript(installHooks);
  if (initScript) await page.addInitScript(initScript);
  await page.goto(url);

  const waitForSelector = (selector) => page.evaluate((text) => testHooks.waitForSelector(text), selector);
  const callHook = (hook, name) => page.evaluate(([hook, name]) => testHooks[hook](name), [hook, name]);
  const demo = {
    page,
    errors,
    requests,
    waitForSelector,
    waitUntilStarted: () => waitForSelector('body:not(.loading)'),
    closeGate: (name) => callHook('closeGate', name),
    waitForGate: (name) => callHook('waitForGate', name),
    openGates: () => callHook('openGates'),
    loseDevice: () => page.evaluate(() => testHooks.devices.at(-1).destroy()),
    getText: (selector) => page.innerText(selector),
    selectScan: (name) => page.dispatchEvent(`#scans [title="${name}"]`, 'click'),
    /** Waits until the status bar `id` has the given kind and the pictures are drawn, and returns its message. */
    async waitForStatus(kind = 'done', id = 'scan-status') {
      await waitForSelector(`.view:not(:has([aria-busy=true])) #${id}[data-kind=${kind}]`);
      return demo.getText(`#${id} p`);
    },
    /** Drops `files`, an object of bytes by file name, and waits until each has been opened or rejected. */
    async dropFiles(files) {
      await page.evaluate(
        (entries) => {
          const dataTransfer = new DataTransfer();
          for (const [name, base64] of entries) dataTransfer.items.add(new File([Uint8Array.fromBase64(base64)], name));
          dispatchEvent(new DragEvent('drop', { dataTransfer }));
        },
        Object.entries(files).map(([name, bytes]) => [name, Buffer.from(bytes).toString('base64')]),
      );
      await waitForSelector('#opening-status[data-kind=empty]');
    },
    /** Sets sliders and menus, by id, as user input does. It waits until the comparison is drawn. */
    async setControls(values) {
      await page.evaluate((values) => {
        const controls = Object.entries(values).map(([id, value]) => [document.getElementById(id), String(value)]);
        const changedControls = controls.filter(([control, value]) => control.value !== value);
        // All values are set before any event, so that the first job has the final settings.
        for (const [control, value] of changedControls) control.value = value;
        for (const [control, value] of changedControls) {
          // An earlier event's handler may have restored the value.
          control.value = value;
          for (const type of ['input', 'change']) control.dispatchEvent(new Event(type, { bubbles: true }));
        }
      }, values);
      await waitForSelector('#comparison[aria-busy=false]');
    },
    /** Selects the cheapest method, for the selected scan and for later files. */
    async selectMedian() {
      await demo.setControls({ method: 'median' });
      await demo.waitForStatus();
    },
    /** Reads the first `channelCount` channels of a canvas. */
    async readCanvas(id, channelCount = 1) {
      const url = await page.$eval(`#${id}`, (canvas) => canvas.snapshot ?? canvas.toDataURL());
      const image = decodePng(Buffer.from(url.split(',')[1], 'base64'));
      return image.data.filter((_, index) => index % image.channels < channelCount);
    },
    /** Calls `trigger`, and returns the next download. */
    async captureDownload(trigger = () => page.press('#download', 'Enter')) {
      const [download] = await Promise.all([page.waitForEvent('download'), trigger()]);
      const path = await download.path();
      return { name: download.suggestedFilename(), path, bytes: readFileSync(path) };
    },
    /** Whether the element is rendered, lies inside the viewport, and is not covered at its centre. */
    isInViewport: (selector) =>
      page.$eval(selector, (element) => {
        const { left, top, right, bottom } = element.getBoundingClientRect();
        const isInside = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
        return isInside && element.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
      }),
    /** Drags from the centre of an element by (`dx`, `dy`) pixels. */
    async dragElement(selector, dx, dy) {
      await page.hover(selector);
      const { x, y, width, height } = await page.locator(selector).boundingBox();
      await page.mouse.down();
      await page.mouse.move(x + width / 2 + dx, y + height / 2 + dy);
      await page.mouse.up();
    },
    /** Returns the serious and critical violations that axe-core finds. */
    async listAccessibilityViolations() {
      if (!(await page.evaluate(() => 'axe' in globalThis))) await page.evaluate(AXE_SOURCE);
      const { violations } = await page.evaluate(() => axe.run({ preload: false, resultTypes: ['violations'] }));
      return violations
        .filter(({ impact }) => ['serious', 'critical'].includes(impact))
        .map(({ id, nodes }) => `${id}: ${nodes.map(({ target }) => target)}`);
    },
    /** Restores the initial state without a reload, which would compile the shaders again. */
    async resetState() {
      await demo.openGates();
      await page.evaluate(() => {
        const selectors = '#scan-tab, #scans button + button:not([hidden]), #alert button, #result';
        for (const element of document.querySelectorAll(selectors)) element.click();
        // The menu shows the sample's modality, but the default for later files may differ.
        document.getElementById('modality').dispatchEvent(new Event('change'));
        scrollTo(0, 0);
      });
      await demo.setControls({ method: 'network', blend: 100 });
      errors.length = 0;
    },
  };
  return demo;
}
