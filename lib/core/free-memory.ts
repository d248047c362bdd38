/** Smaller buffers are cheap to leave to the garbage collector, and may share their memory with others. */
const LARGE_BYTES = 16_384;

export function isLarge({ byteLength }: ArrayBufferView): boolean {
  return byteLength >= LARGE_BYTES;
}

/**
 * Frees a large array now, so that the next one reuses its memory. New memory costs a page fault for each 4 KiB,
 * which is more than filling it does. The array is empty afterwards, and so is any other view of it.
 */
export function freeMemory(view: ArrayBufferView): void {
  if (isLarge(view) && view.byteLength === view.buffer.byteLength) (view.buffer as ArrayBuffer).transfer(0);
}
