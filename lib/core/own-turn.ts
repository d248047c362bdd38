const waiting: (() => void)[] = [];

/**
 * Resolves in a turn of the event loop that no other caller has. Await it before a step that takes many
 * milliseconds, so that other work waits for one such step, and not for all that were due together.
 * A later step goes before any first one, so that few jobs hold their memory at once.
 */
export function ownTurn(step: "first" | "later"): Promise<void> {
  return new Promise((resolve) => {
    if (waiting.length === 0) setImmediate(giveTurn);
    if (step === "first") waiting.push(resolve);
    else waiting.unshift(resolve);
  });
}

function giveTurn(): void {
  waiting.shift()?.();
  if (waiting.length > 0) setImmediate(giveTurn);
}
