import { Scratch } from './buffers.ts';
import type { Dispatch } from './shader.ts';

/** One GPU buffer, shared by scratch regions whose lifetimes do not overlap. */
export interface Slot {
  kind: string;
  sizeBytes: number;
  /** The index of the last dispatch that uses it so far. */
  lastUseIndex: number;
}

const listScratchMemory = (dispatch: Dispatch) =>
  dispatch.buffers.map(({ region }) => region.memory).filter((memory) => memory instanceof Scratch);

/**
 * Assigns a slot to each scratch region. A region's lifetime runs from the first dispatch that binds it to the last.
 */
export function planArena(dispatches: readonly Dispatch[]): Map<Scratch, Slot> {
  const lastUse = new Map<Scratch, number>();
  for (const [index, dispatch] of dispatches.entries()) {
    for (const memory of listScratchMemory(dispatch)) lastUse.set(memory, index);
  }

  const slots: Slot[] = [];
  const slotsByScratch = new Map<Scratch, Slot>();
  for (const [index, dispatch] of dispatches.entries()) {
    for (const memory of listScratchMemory(dispatch)) {
      if (slotsByScratch.has(memory)) continue;
      const computeSizeDifference = (slot: Slot) => Math.abs(slot.sizeBytes - memory.sizeBytes);
      const freeSlots = slots.filter((slot) => slot.kind === memory.kind && slot.lastUseIndex < index);
      const slot = freeSlots.sort((a, b) => computeSizeDifference(a) - computeSizeDifference(b))[0] ?? {
        kind: memory.kind,
        sizeBytes: 0,
        lastUseIndex: 0,
      };
      if (freeSlots.length === 0) slots.push(slot);
      slot.sizeBytes = Math.max(slot.sizeBytes, memory.sizeBytes);
      slot.lastUseIndex = lastUse.get(memory) ?? index;
      slotsByScratch.set(memory, slot);
    }
  }
  return slotsByScratch;
}
