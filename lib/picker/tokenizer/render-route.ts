// Asks an engine for a request's token ids, for models whose prompts only the engine can make.

import type { EngineName } from "../../cluster/api/choices.ts";
import { RENDER_ON_PODS } from "../../cluster/api/tokenizer.ts";
import { backoffMs } from "../../core/backoff.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import type { Logger } from "../../core/log.ts";
import { readAtMost } from "../../core/streams.ts";
import type { ErrorInfo } from "../report/report.ts";
import type { RequestApi } from "./apis.ts";
import type { Skipped } from "./skip.ts";

const VLLM_PATHS: Record<RequestApi, string> = {
  chat: "/v1/chat/completions/render",
  completions: "/v1/completions/render",
  responses: "/v1/responses/render",
  anthropic: "/v1/messages/render",
};
const SGLANG_PATHS: Partial<Record<RequestApi, string>> = {
  chat: "/v1/tokenize",
  completions: "/v1/tokenize",
};

/** Rendering takes CPU from an engine's API server, so a backlog is not passed on to it. */
const MAX_PENDING = { requests: 64, chars: 2 ** 24 };
const MAX_ANSWER_BYTES: number = 32 * 2 ** 20;
/** After this many in a row the route is left alone for a while, so that picks stop waiting for it. */
const FAILURES_TO_PAUSE = 3;
const MAX_PAUSE_MS = 30_000;

/** A model server that may be asked. */
export interface RenderingPod {
  address: string;
  tls: boolean;
  host: string | undefined;
  models: ReadonlyMap<string, { parent?: string }> | undefined;
}

interface RenderRouteOptions {
  /** `pods`, or a URL that the operator gave. */
  renderer: string;
  timeoutMs: number;
  engine: EngineName;
  pods(): readonly RenderingPod[];
  /** Sent to the pool's pods alone. */
  apiKey: string | undefined;
  logger: Logger;
}

export class RenderRoute {
  /** Why it is not being asked, while that is so. */
  trouble: ErrorInfo | undefined;
  readonly #options: RenderRouteOptions;
  readonly #pending = { requests: 0, chars: 0 };
  #turn = 0;
  #failures = 0;
  #pausedUntil = 0;

  constructor(options: RenderRouteOptions) {
    this.#options = options;
  }

  /** Never rejects, and answers by the deadline. */
  async encode(api: RequestApi, body: JsonObject): Promise<Uint32Array | Skipped> {
    const { engine, pods, renderer } = this.#options;
    const path = (engine === "sglang" ? SGLANG_PATHS : VLLM_PATHS)[api];
    if (!path || (api === "completions" && body.prompt === undefined)) return { skipped: "unsupported" };
    const pending = this.#pending;
    // While it fails, one request at a time tries it again.
    if (this.trouble && (pending.requests > 0 || performance.now() < this.#pausedUntil))
      return { skipped: "renderer_failed" };
    if (pending.requests >= MAX_PENDING.requests || pending.chars >= MAX_PENDING.chars)
      return { skipped: "busy" };
    const candidates = pods();
    const pod = candidates[this.#turn++ % candidates.length];
    if (!pod) return { skipped: "not_loaded" };

    // The client's name may be an alias or an adapter that this server lacks.
    const model = pod.models?.entries().find(([, { parent }]) => !parent)?.[0] ?? body.model;
    const json = JSON.stringify({ ...body, model, stream: undefined, stream_options: undefined });
    pending.requests++;
    pending.chars += json.length;
    const answer = await this.#ask(renderer === RENDER_ON_PODS ? pod : renderer, path, json);
    pending.requests--;
    pending.chars -= json.length;
    if ("reason" in answer) return this.#failed(answer);
    if (answer instanceof Uint32Array) this.#succeeded();
    return answer;
  }

  async #ask(
    target: RenderingPod | string,
    path: string,
    body: string,
  ): Promise<Uint32Array | Skipped | ErrorInfo> {
    const { timeoutMs, apiKey } = this.#options;
    const isPod = typeof target !== "string";
    const url = new URL(
      isPod
        ? `${target.tls ? "https" : "http"}://${target.address}${path}`
        : target.replace(/(\/v1)?\/*$/, path),
    );
    const route = `${path} at ${url.host}`;
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      // A prompt goes to this address alone: through no proxy, and after no redirect.
      const response = await fetch(url, {
        method: "POST",
        body,
        signal,
        proxy: false,
        redirect: "manual",
        headers: {
          "content-type": "application/json",
          ...(isPod && target.host && { host: target.host }),
          ...(isPod && apiKey && { authorization: `Bearer ${apiKey}` }),
        },
      });
      const bytes = await readAtMost(response.body ?? [], MAX_ANSWER_BYTES);
      if (!response.ok) return this.#refusal(route, response.status);
      return (
        idsIn(bytes) ?? {
          reason: "renderer_error",
          message: `${route} answered without token ids; ${this.#advice()}`,
        }
      );
    } catch {
      if (!signal.aborted)
        return {
          reason: "renderer_unreachable",
          message: `${route} cannot be reached; let the picker connect to it`,
        };
      const message = `${route} took over ${timeoutMs} ms; raise spec.tokenizer.renderTimeout, or name a renderer with more CPU`;
      return { reason: "renderer_timeout", message };
    }
  }

  /** The answer's text is never kept: it may quote the prompt. */
  #refusal(route: string, status: number): Skipped | ErrorInfo {
    // The fault is that request's, and the engine will refuse it too.
    if (status === 400 || status === 413 || status === 422) return { skipped: "unsupported" };
    const answered = `${route} answered ${status}`;
    if (status === 401 || status === 403)
      return {
        reason: "renderer_refused",
        message: `${answered}; set EPP_ENGINE_API_KEY, which is sent to the pool's pods alone`,
      };
    return {
      reason: status === 404 ? "renderer_missing" : "renderer_error",
      message: `${answered}; ${this.#advice()}`,
    };
  }

  #advice(): string {
    return this.#options.engine === "sglang"
      ? "name an SGLang server of the same model as the renderer"
      : "start vLLM with --enable-scale-out, or name a `vllm launch render` that serves the model under the pods' name";
  }

  #failed(trouble: ErrorInfo): Skipped {
    if (++this.#failures >= FAILURES_TO_PAUSE) {
      if (trouble.reason !== this.trouble?.reason) {
        const fields = { reason: trouble.reason, error: trouble.message };
        this.#options.logger.error(fields, "the renderer fails; prefix affinity uses bytes until it answers");
      }
      this.trouble = trouble;
      this.#pausedUntil = performance.now() + backoffMs(this.#failures, MAX_PAUSE_MS);
    }
    return { skipped: "renderer_failed" };
  }

  #succeeded(): void {
    if (this.trouble) this.#options.logger.info({}, "the renderer answers again");
    this.trouble = undefined;
    this.#failures = 0;
  }
}

/** vLLM answers a completion with a list, one item for each prompt. */
function idsIn(bytes: Buffer | undefined): Uint32Array | undefined {
  try {
    const [answer] = [JSON.parse(String(bytes))].flat();
    const ids = isObject(answer) && (answer.token_ids ?? answer.tokens);
    return Array.isArray(ids) && ids.every((id) => id >>> 0 === id) ? new Uint32Array(ids) : undefined;
  } catch {
    return undefined;
  }
}
