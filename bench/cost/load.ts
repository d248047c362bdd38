/** Sends at a fixed rate whatever the answers do, so that a stall shows in the latencies. */
export async function openLoop<T>(send: () => Promise<T>, perSecond: number, seconds: number): Promise<T[]> {
  const answers: Promise<T>[] = [];
  const startedAt = performance.now();
  while (answers.length < perSecond * seconds) {
    const due = Math.min(seconds, (performance.now() - startedAt) / 1000) * perSecond;
    while (answers.length < due) answers.push(send());
    await Bun.sleep(1);
  }
  return Promise.all(answers);
}

/** Keeps a number of requests open at all times. Returns how many ended each second. */
export async function peakRate(
  send: () => Promise<unknown>,
  concurrency: number,
  seconds: number,
): Promise<number> {
  const startedAt = performance.now();
  let count = 0;
  const client = async (): Promise<void> => {
    for (; performance.now() < startedAt + 1000 * seconds; count++) await send();
  };
  await Promise.all(Array.from({ length: concurrency }, client));
  return (1000 * count) / (performance.now() - startedAt);
}
