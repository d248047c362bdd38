// Sends one prompt several times, and finds out what became of each request.
import type { RequestExplanation } from "../explain/request.ts";
import { found } from "../snapshot/inventory.ts";
import type { TrialRequest } from "../snapshot/trial.ts";
import { type Answer, askForToken, type TrialTarget } from "./send.ts";
import type { Counters, Witnesses } from "./witnesses.ts";

const ATTEMPTS = 3;
/** Long enough for several blocks, and short enough for a context of 1,024 tokens. */
const MIN_WORDS = 150;
/** An engine counts a request, and publishes its blocks, a moment after it answers. */
const SETTLE_MS = 300;

/** It starts with random text, so that no cache holds it yet. */
export function newPrompt(blockSize = 0): string {
  return `${crypto.randomUUID()} Answer with one word.${" the".repeat(Math.max(MIN_WORDS, 2 * blockSize))}`;
}

export async function runAttempts(
  target: TrialTarget,
  model: string | undefined,
  prompt: string,
  witnesses: Witnesses,
): Promise<TrialRequest[]> {
  const observe = () => Promise.all([witnesses.decisions(), witnesses.counters()]);
  const attempts: TrialRequest[] = [];
  let [known, before] = await observe();
  while (attempts.length < ATTEMPTS && !attempts.at(-1)?.failure) {
    const answer = await askForToken(target, model, prompt);
    await Bun.sleep(SETTLE_MS);
    const [decisions, after] = await observe();

    const seen = new Set(known.state === "found" ? known.object.map(({ id }) => id) : []);
    const own =
      decisions.state === "found"
        ? decisionOf(
            answer,
            model,
            decisions.object.filter(({ id }) => !seen.has(id)),
          )
        : undefined;
    const [run] = own?.runs ?? [];
    const chosen = run && (witnesses.podAt(run.endpoints[0]?.address ?? "") ?? run.winner);
    const servedBy = own?.outcome?.servedBy;
    const named =
      servedBy &&
      (witnesses.podAt(servedBy) ??
        run?.endpoints.find(({ address }) => address === servedBy)?.name ??
        servedBy);
    const answeredBy = answer.failure
      ? undefined
      : (named ?? (witnesses.isProxy ? chosen : undefined) ?? whoseCountersMoved(before, after, chosen));
    const { ids: _, ...facts } = answer;
    const refused = own?.refused && `${own.refused.code}: ${own.refused.message}`;
    // The proxy refuses a model that it does not know before any pool's picker sees the request.
    const unrecorded: TrialRequest["decision"] =
      witnesses.isProxy && answer.isApiError ? found({ refused: answer.failure }) : { state: "missing" };
    attempts.push({
      ...facts,
      cachedTokens:
        answer.cachedTokens ?? cachedBy(before.get(answeredBy ?? ""), after.get(answeredBy ?? ""), answer),
      decision: own
        ? found({ id: own.id, chosen, refused })
        : decisions.state === "found"
          ? unrecorded
          : decisions,
      answeredBy,
    });
    [known, before] = [decisions, after];
  }
  return attempts;
}

/** By its id or, since gateways replace ids, by how it ended. */
function decisionOf(
  { ids, status, promptTokens }: Answer,
  model: string | undefined,
  recent: readonly RequestExplanation[],
): RequestExplanation | undefined {
  return (
    recent.find(({ id }) => ids.includes(id)) ??
    recent.find(
      ({ model: asked, refused, outcome }) =>
        asked === (model ?? asked) &&
        (refused?.status ?? outcome?.status ?? status) === status &&
        (outcome?.promptTokens ?? promptTokens) === promptTokens &&
        (outcome?.outputTokens ?? 1) <= 1,
    )
  );
}

/** Other traffic moves counters too, so several pods that moved name none but the picker's choice. */
function whoseCountersMoved(
  before: ReadonlyMap<string, Counters>,
  after: ReadonlyMap<string, Counters>,
  chosen: string | undefined,
): string | undefined {
  if (chosen && !(before.has(chosen) && after.has(chosen))) return undefined;
  const moved = [...after].flatMap(([pod, { tokens }]) =>
    tokens > (before.get(pod)?.tokens ?? tokens) ? pod : [],
  );
  return moved.find((pod) => pod === chosen) ?? (moved.length === 1 ? moved[0] : undefined);
}

/** For an engine whose responses do not say. It holds only if the pod ran nothing else meanwhile. */
function cachedBy(
  before: Counters | undefined,
  after: Counters | undefined,
  { promptTokens = 0 }: Answer,
): number | undefined {
  if (before?.cachedTokens === undefined || after?.cachedTokens === undefined) return undefined;
  return after.tokens - before.tokens <= promptTokens + 1
    ? after.cachedTokens - before.cachedTokens
    : undefined;
}
