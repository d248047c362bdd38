/** The wait after a number of consecutive failures: doubling up to a cap, with jitter so that retries drift apart. */
export function backoffMs(failures: number, capMs: number): number {
  return Math.min(capMs, 100 * 2 ** failures) * (0.75 + Math.random() / 4);
}
