import { messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import { rateLimitedWarn } from "../../../core/rate-limited-warn.ts";
import { CONTROL_HEADERS } from "../../control-headers.ts";
import { type Picked, REFUSALS, type Refusal } from "../../pick.ts";
import { type Prompt, readPrompt } from "../../router/prompt.ts";
import { reportRefusal, type Telemetry } from "../../router/telemetry.ts";
import type { Budget } from "../budget.ts";
import { OVER_LIMIT } from "../limits.ts";
import { RequestBody } from "../request-body.ts";
import { type Dialect, dialectOf, errorResponse } from "./api-errors.ts";
import { EngineRequest } from "./engine-request.ts";
import { forwardedHeaders } from "./headers.ts";
import type { ProxyMetrics } from "./metrics.ts";
import type { ModelPool, ModelPools } from "./model-pools.ts";
import { RetryBudget } from "./retry-budget.ts";
import { STEERING_FIELDS } from "./routes.ts";
import { modelInForm } from "./upload.ts";

/** More hides more failures at once, and lets a request that crashes engines reach more of them. */
const MAX_ATTEMPTS = 3;
const STALL_CHECK_MS = 250;

export interface ForwarderOptions {
  pools: ModelPools;
  budget: Budget;
  metrics: ProxyMetrics;
  telemetry: Telemetry | undefined;
  logger: Logger;
}

/** A client's request, until its response begins. */
interface Incoming {
  method: string;
  path: string;
  /** With `:method` and `:path`, as the router knows them from a gateway. */
  headers: Record<string, string>;
  dialect: Dialect;
  signal: AbortSignal;
  startedAt: number;
}

/** Takes a request to an endpoint, and to another if that one fails before the client has had a byte. */
export class Forwarder {
  readonly #options: ForwarderOptions;
  readonly #warn: Logger["warn"];
  readonly #retries = new RetryBudget();
  /** For each attempt that waits for its first byte, a check of whether to give it up. */
  readonly #waiting = new Set<() => void>();
  readonly #timer = setInterval(() => {
    for (const check of this.#waiting) check();
  }, STALL_CHECK_MS).unref();
  #open = 0;

  constructor(options: ForwarderOptions) {
    this.#options = options;
    this.#warn = rateLimitedWarn(options.logger);
  }

  get open(): number {
    return this.#open;
  }

  /** `onReceived` is called once the whole body is here. */
  async infer(request: Request, path: string, onReceived: () => void): Promise<Response> {
    const incoming = incomingOf(request, path);
    const { budget, pools } = this.#options;
    const overLimit = Promise.withResolvers<Response>();
    const ended = new AbortController();
    request.signal.addEventListener("abort", () => ended.abort());
    incoming.signal = ended.signal;
    const held = new RequestBody(budget, {
      priority: pools.pickers[0]?.priorityOf(incoming.headers),
      overflowed: (limit): void => {
        overLimit.resolve(this.#refuse(incoming, OVER_LIMIT[limit]));
        ended.abort();
      },
    });
    const relay = async (): Promise<Response> => {
      const body = await held.read(request);
      if (!body) return overLimit.promise;
      onReceived();
      const prompt = await readPrompt(body, incoming.headers, held.reserve);
      if (prompt.isTooLarge) return overLimit.promise;
      const isForm = incoming.headers["content-type"]?.startsWith("multipart/") && !prompt.json;
      return this.#route(incoming, body, isForm ? { ...prompt, model: modelInForm(body) } : prompt);
    };
    try {
      return await Promise.race([overLimit.promise, relay()]);
    } finally {
      held.release();
    }
  }

  /** A request about a stored response names no model, so each pool is asked until one knows it. */
  async followUp(request: Request, path: string): Promise<Response> {
    const incoming = incomingOf(request, path);
    let response: Response | undefined;
    for (const pool of this.#options.pools.all) {
      await response?.bytes();
      response = await this.#forward(incoming, pool);
      if (response.status !== 404) break;
    }
    return response ?? this.#refuse(incoming, REFUSALS.emptyPool);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #route(incoming: Incoming, body: Uint8Array, prompt: Prompt): Promise<Response> {
    const { pools } = this.#options;
    const { model, json, malformed = steeringIn(json) } = prompt;
    if (malformed)
      return this.#refuse(incoming, { status: 400, code: "BadRequest", message: malformed }, model);
    const pool = pools.poolFor(model) ?? (await pools.find(model));
    return "picker" in pool
      ? this.#forward(incoming, pool, body, prompt)
      : this.#refuse(incoming, pool, model);
  }

  async #forward(incoming: Incoming, pool: ModelPool, body?: Uint8Array, prompt?: Prompt): Promise<Response> {
    const { method, path, headers, dialect, signal, startedAt } = incoming;
    const outgoing = { method, path, headers: forwardedHeaders(headers), body };
    const id = { "x-request-id": headers["x-request-id"] as string };
    this.#retries.requested(startedAt);
    for (let tried: string[] = []; ; ) {
      const retry = tried.length > 0 ? { tried, startedAt } : undefined;
      const pick = await pool.picker.pick({ body, headers, signal, retry }, prompt);
      if (!pick.ok) return errorResponse(pick, dialect, id);
      tried = [...tried, pick.address];
      const hasOthers = tried.length < Math.min(MAX_ATTEMPTS, pool.size);

      const attempt = this.#begin(pick, signal);
      let isRetried = false;
      const giveUpIfStalled = (): void => {
        isRetried ||= pick.isStalled() && this.#mayRetry();
        if (isRetried) attempt.abort();
      };
      if (hasOthers) this.#waiting.add(giveUpIfStalled);
      await attempt.send(pick, outgoing);
      this.#waiting.delete(giveUpIfStalled);

      if (signal.aborted) return errorResponse(REFUSALS.cancelled, dialect);
      if (attempt.error && !isRetried)
        this.#warn({ endpoint: pick.address, error: messageOf(attempt.error) }, "an endpoint did not answer");
      isRetried ||= hasOthers && attempt.isWorthRetrying && this.#mayRetry();
      if (!isRetried) return attempt.respond(dialect, { ...pick.responseHeaders, ...id });
      attempt.discard();
    }
  }

  #begin(pick: Picked, client: AbortSignal): EngineRequest {
    const cancel = (): void => attempt.cancel();
    const attempt = new EngineRequest(pick, () => {
      this.#open--;
      client.removeEventListener("abort", cancel);
    });
    this.#open++;
    client.addEventListener("abort", cancel);
    if (client.aborted) cancel();
    return attempt;
  }

  #mayRetry(): boolean {
    const isAllowed = this.#retries.spend(performance.now(), this.#open);
    this.#options.metrics.retries.inc({ result: isAllowed ? "retried" : "over_budget" });
    return isAllowed;
  }

  #refuse({ headers, dialect, startedAt }: Incoming, refused: Refusal, model = ""): Response {
    const { metrics, telemetry } = this.#options;
    metrics.refused.inc({ code: refused.code });
    if (telemetry) reportRefusal(telemetry, { headers, model, startedAt }, refused);
    return errorResponse(refused, dialect, { "x-request-id": headers["x-request-id"] as string });
  }
}

function incomingOf(request: Request, path: string): Incoming {
  const { method, signal } = request;
  const headers: Record<string, string> = request.headers.toJSON();
  headers[":method"] = method;
  headers[":path"] = path;
  headers["x-request-id"] ||= crypto.randomUUID();
  // It would take the request to a model that its pool was not chosen for.
  for (const name of CONTROL_HEADERS.modelRewrite) delete headers[name];
  const dialect = dialectOf(path, "anthropic-version" in headers);
  return { method, path, headers, dialect, signal, startedAt: performance.now() };
}

function steeringIn(json: Prompt["json"]): string | undefined {
  const field = STEERING_FIELDS.find((name) => (json?.[name] ?? null) !== null);
  return field && `the field "${field}" is for routers to set; leave it out`;
}
