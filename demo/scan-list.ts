import { getElement, setText } from './dom.ts';
import type { Scan } from './scan.ts';

/** The open scans and their list element. It filters one scan at a time, the selected one first. */
export class ScanList {
  selected: Scan;
  readonly #sample: Scan;
  readonly #rows = new Map<Scan, HTMLElement>();
  readonly #onChange: () => void;

  /** `sample` cannot be removed, so a scan is always selected. */
  constructor(sample: Scan, onChange: () => void) {
    this.selected = this.#sample = sample;
    this.#onChange = onChange;
    this.addScan(sample);
  }

  get scans(): Scan[] {
    return [...this.#rows.keys()];
  }

  /** The scans that were opened from files. */
  get userScans(): Scan[] {
    return this.scans.filter((scan) => scan !== this.#sample);
  }

  /** Takes effect at the next `update`. */
  addScan(scan: Scan): void {
    const row = getElement<HTMLTemplateElement>('scan-row').content.firstElementChild?.cloneNode(true) as HTMLElement;
    const [selectButton, removeButton] = row.querySelectorAll('button') as unknown as [HTMLElement, HTMLElement];
    setText(row.querySelector('.name') as Element, scan.name);
    selectButton.title = scan.name;
    selectButton.addEventListener('click', () => this.selectScan(scan));
    removeButton.ariaLabel = `Close ${scan.name}`;
    removeButton.hidden = scan === this.#sample;
    removeButton.addEventListener('click', () => this.#removeScan(scan));
    scan.addEventListener('change', () => this.update());
    this.#rows.set(scan, row);
    getElement('scans').append(row);
  }

  selectScan(scan: Scan): void {
    this.selected = scan;
    this.update();
  }

  /** A save in progress still completes. */
  #removeScan(scan: Scan): void {
    const previousScan = this.scans[this.scans.indexOf(scan) - 1] as Scan;
    scan.abortFiltering();
    this.#rows.get(scan)?.remove();
    this.#rows.delete(scan);
    this.#rows.get(previousScan)?.querySelector('button')?.focus();
    this.selectScan(scan === this.selected ? previousScan : this.selected);
  }

  /** Starts the next job, updates the rows, and calls `onChange`. */
  update(): void {
    const { scans, selected } = this;
    if (!scans.some(({ state }) => state.name === 'filtering'))
      [selected, ...scans].find(({ state }) => state.name === 'queued')?.filterFrames();
    for (const [scan, row] of this.#rows) {
      row.dataset.state = scan.state.name;
      setText(row.querySelector('.state') as Element, scan.state.name === 'idle' ? 'ready' : scan.state.name);
      row.querySelector('button')?.setAttribute('aria-current', String(scan === selected));
    }
    this.#onChange();
  }
}
