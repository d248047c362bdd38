/** The first index from `start` up to `end` that is not held, given that none after it is held either. */
export function firstMissing(start: number, end: number, isHeld: (index: number) => boolean): number {
  // Most endpoints hold nothing of most prompts.
  if (start >= end || !isHeld(start)) return start;
  let low = start + 1;
  let high = end;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isHeld(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
