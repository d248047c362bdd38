// One request for one token, as a client would send it.
import { z } from "zod";
import { messageOf } from "../../core/failure.ts";
import { readAtMost } from "../../core/streams.ts";
import { excerpt } from "../../core/words.ts";
import type { TrialRequest } from "../snapshot/trial.ts";
import { tryParse } from "../try-parse.ts";

/** Where requests go. `url` is what precedes `/v1`. */
export interface TrialTarget {
  url: string;
  headers: Record<string, string>;
  tls?: { serverName?: string; rejectUnauthorized?: boolean };
  /** False keeps the request from the proxy that the environment names. */
  proxy?: false;
  timeoutMs: number;
}

export type Answer = Omit<TrialRequest, "decision" | "answeredBy"> & {
  /** Those by which the picker may know the request. A gateway can replace the client's own. */
  ids: string[];
};

const MAX_BODY_BYTES = 1 << 20;

const chunk = z.object({
  id: z.string().optional(),
  choices: z.array(z.unknown()).optional(),
  error: z
    .union([z.object({ message: z.string() }).transform(({ message }) => message), z.unknown()])
    .optional(),
  usage: z
    .object({
      prompt_tokens: z.number().optional(),
      prompt_tokens_details: z.object({ cached_tokens: z.number().nullish() }).nullish(),
    })
    .nullish(),
});

export function request(
  { url, headers, tls, proxy, timeoutMs }: TrialTarget,
  path: string,
  init: RequestInit = {},
): Promise<Response> {
  // A redirect would carry the user's headers to another host.
  const options = {
    ...init,
    headers: { ...headers, ...init.headers },
    tls,
    proxy,
    redirect: "manual" as const,
  };
  return fetch(url + path, { ...options, signal: AbortSignal.timeout(timeoutMs), keepalive: false });
}

/** The first model that the servers list. */
export async function firstModel(target: TrialTarget): Promise<string | undefined> {
  const body = await request(target, "/v1/models")
    .then((response) => readAtMost(response.body ?? [], MAX_BODY_BYTES))
    .catch(() => undefined);
  const listing = z.object({ data: z.array(z.object({ id: z.string() })) });
  return listing.safeParse(tryParse(() => JSON.parse(String(body)))).data?.data[0]?.id;
}

/** A base model has no chat template, and takes only a completion. */
export async function askForToken(
  target: TrialTarget,
  model: string | undefined,
  prompt: string,
): Promise<Answer> {
  const chat = await post(target, "/v1/chat/completions", {
    model,
    messages: [{ role: "user", content: prompt }],
  });
  return chat.status === 400 && /chat.template/i.test(chat.failure ?? "")
    ? post(target, "/v1/completions", { model, prompt })
    : chat;
}

async function post(target: TrialTarget, path: string, fields: object): Promise<Answer> {
  const id = crypto.randomUUID();
  const ids: string[] = [id];
  const body = JSON.stringify({
    ...fields,
    max_tokens: 1,
    stream: true,
    stream_options: { include_usage: true },
  });
  const started = performance.now();
  let status: number | undefined;
  let ttftMs: number | undefined;
  async function* timed(response: Response): AsyncGenerator<Uint8Array> {
    for await (const bytes of response.body ?? []) {
      ttftMs ??= Math.round(performance.now() - started);
      yield bytes;
    }
  }

  try {
    const response = await request(target, path, {
      method: "POST",
      body,
      headers: { "content-type": "application/json", "x-request-id": id },
    });
    status = response.status;
    const text = String((await readAtMost(timed(response), MAX_BODY_BYTES)) ?? "");
    const lines = text.startsWith("{") ? [text] : text.split("\n").map((line) => line.replace(/^data:/, ""));
    const chunks = lines.flatMap((line) => chunk.safeParse(tryParse(() => JSON.parse(line))).data ?? []);
    // vLLM puts the request's id into its own.
    ids.push(response.headers.get("x-request-id") ?? id, chunks[0]?.id?.replace(/^\w+-/, "") ?? id);
    if (!response.ok || chunks.some(({ error }) => error) || !chunks.some(({ choices }) => choices?.length))
      return {
        ids,
        status,
        failure:
          excerpt(chunks.map(({ error }) => error).find((error) => typeof error === "string") ?? text, 200) ||
          "an empty body",
        isApiError: chunks.length > 0 || response.ok,
      };
    const usage = chunks.findLast((each) => each.usage)?.usage;
    return {
      ids,
      status,
      ttftMs,
      promptTokens: usage?.prompt_tokens,
      cachedTokens: usage?.prompt_tokens_details?.cached_tokens ?? undefined,
    };
  } catch (error) {
    const isLate = error instanceof Error && error.name === "TimeoutError";
    return { ids, status, failure: isLate ? `no answer in ${target.timeoutMs / 1000} s` : messageOf(error) };
  }
}
