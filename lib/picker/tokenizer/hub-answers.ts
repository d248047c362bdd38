import { LoadFailure } from "./load-failure.ts";

const MAX_WAIT_SECONDS = 600;
const GIVE_TOKEN = "name a Secret that holds one in spec.tokenizer.hfTokenSecret, or set HF_TOKEN";
export const PIN_NAME = "set spec.tokenizer.name to the model's repository, such as ORG/MODEL";

/** What a refusal of a request for tokenizer.json means. The Hub's own words are matched, never repeated. */
export function classifyRefusal(
  { status, headers }: { status: number; headers: Headers },
  repository: string,
  hasToken: boolean,
): LoadFailure {
  const code = headers.get("x-error-code");
  const words = headers.get("x-error-message") ?? "";
  const answered = `the Hugging Face Hub answered ${status} for ${repository}`;

  if (status === 429) {
    const next = hasToken
      ? "keep downloads in spec.tokenizer.cacheClaim"
      : `a token raises it; ${GIVE_TOKEN}`;
    return new LoadFailure("rate_limited", `${answered}: its rate limit is spent; ${next}`, waitMs(headers));
  }
  // A good token without access gets 403 or 404, so a 401 is always about the token.
  if (status === 401 && hasToken) {
    const next = "put a valid one in the Secret of spec.tokenizer.hfTokenSecret and restart the picker";
    return new LoadFailure("bad_token", `${answered}: the token is wrong or has expired; ${next}`);
  }
  if (code === "GatedRepo" && !hasToken) {
    return new LoadFailure("no_token", `${answered}: it is gated and no token was sent; ${GIVE_TOKEN}`);
  }
  if (code === "GatedRepo") {
    const next = "accept the model's terms on its page, as the token's account";
    return new LoadFailure("gated", `${answered}: it is gated and access was not granted; ${next}`);
  }
  if (status === 403 && words.includes("gated repositories")) {
    const next = "allow the token to read public gated repositories, in its settings";
    return new LoadFailure("gated", `${answered}: the token may not read gated repositories; ${next}`);
  }
  // To a caller with no token, a private repository and a missing one look the same. The name is the only hint.
  if (status === 401 && repository.includes("/")) {
    const cause = "it is private or does not exist, and no token was sent";
    return new LoadFailure("no_token", `${answered}: ${cause}; ${GIVE_TOKEN}; for an alias, ${PIN_NAME}`);
  }
  if (code === "RevisionNotFound") {
    const next = "set spec.tokenizer.revision to one of its branches, tags or commits";
    return new LoadFailure("unknown_revision", `${answered}: it has no such revision; ${next}`);
  }
  if (code === "EntryNotFound") {
    const next = "set spec.tokenizer.name to a repository of the same model that has one, such as its base";
    return new LoadFailure("no_tokenizer_json", `${repository} has no tokenizer.json; ${next}`);
  }
  if (status === 401 || status === 404) {
    const cause = `no such repository is visible${hasToken ? " to the token" : ""}, so it may be an alias`;
    return new LoadFailure("unknown_repository", `${answered}: ${cause}; ${PIN_NAME}`);
  }
  if (status === 403) {
    const cause = "the repository is disabled, or its organisation or a proxy refuses this caller";
    return new LoadFailure(
      "forbidden",
      `${answered}: ${cause}; check the token's permissions and HF_ENDPOINT`,
    );
  }
  return new LoadFailure("hub_error", `${answered}; if that lasts, check the Hub's status and HF_ENDPOINT`);
}

function waitMs(headers: Headers): number {
  const untilReset = /\br=0\s*;\s*t=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1];
  const seconds = Number(untilReset ?? headers.get("retry-after")) || 0;
  return 1000 * Math.min(seconds, MAX_WAIT_SECONDS);
}
