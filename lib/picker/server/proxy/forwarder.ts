import { messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import { rateLimitedWarn } from "../../../core/rate-limited-warn.ts";
import { type Picked, REFUSALS, type Refusal, type Refused } from "../../pick.ts";
import { reportRefusal, type Telemetry } from "../../router/telemetry.ts";
import type { Budget } from "../budget.ts";
import { errorResponse } from "./api-errors.ts";
import { ClientRequest } from "./client-request.ts";
import { EngineConnections } from "./engine-connection.ts";
import { EngineRequest } from "./engine-request.ts";
import type { ProxyMetrics } from "./metrics.ts";
import type { ModelPool, ModelPools } from "./model-pools.ts";
import { RetryBudget } from "./retry-budget.ts";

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

/** Takes a request to an endpoint, and to another if that one fails before the client has had a byte. */
export class Forwarder {
  readonly #options: ForwarderOptions;
  readonly #warn: Logger["warn"];
  readonly #connections = new EngineConnections();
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
  async infer(raw: Request, path: string, onReceived: () => void): Promise<Response> {
    const { pools } = this.#options;
    using request = this.#accept(raw, path);
    const route = async (): Promise<Response | [Refusal, model?: string]> => {
      const model = await request.receive(raw);
      if (typeof model !== "string") return [model];
      onReceived();
      const pool = pools.poolFor(model) ?? (await pools.find(model));
      return "picker" in pool ? this.#forward(request, pool) : [pool, model];
    };
    const answer = await Promise.race([request.overLimit.then((refusal): [Refusal] => [refusal]), route()]);
    return answer instanceof Response ? answer : this.#refuse(request, answer[0], answer[1]);
  }

  /** A request about a stored response names no model, so each pool is asked until one knows it. */
  async followUp(raw: Request, path: string): Promise<Response> {
    using request = this.#accept(raw, path);
    let response: Response | undefined;
    for (const pool of this.#options.pools.all) {
      await response?.bytes();
      response = await this.#forward(request, pool);
      if (response.status !== 404) break;
    }
    return response ?? this.#refuse(request, REFUSALS.emptyPool);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#connections.close();
  }

  #accept(raw: Request, path: string): ClientRequest {
    const { budget, pools } = this.#options;
    return new ClientRequest(raw, path, budget, (headers) => pools.pickers[0]?.priorityOf(headers) ?? 0);
  }

  async #forward(request: ClientRequest, pool: ModelPool): Promise<Response> {
    const { dialect, signal, startedAt } = request;
    const id = { "x-request-id": request.id };
    const tried: string[] = [];
    const mayRetry = (): boolean =>
      tried.length < Math.min(MAX_ATTEMPTS, pool.size) && request.isRepeatable && this.#spendRetry();
    this.#retries.requested(startedAt);
    for (;;) {
      const pick = await pickFor(request, pool, tried);
      if (!pick.ok) return errorResponse(pick, dialect, id);
      tried.push(pick.address);

      const attempt = this.#begin(pick, signal);
      let isRetried = false;
      const giveUpIfStalled = (): void => {
        isRetried ||= pick.isStalled() && mayRetry();
        if (isRetried) attempt.abort();
      };
      this.#waiting.add(giveUpIfStalled);
      await attempt.send(this.#connections, pick, request);
      this.#waiting.delete(giveUpIfStalled);

      if (signal.aborted) return errorResponse(REFUSALS.cancelled, dialect);
      if (attempt.error && !isRetried)
        this.#warn({ endpoint: pick.address, error: messageOf(attempt.error) }, "an endpoint did not answer");
      isRetried ||= attempt.isWorthRetrying && mayRetry();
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

  #spendRetry(): boolean {
    const isAllowed = this.#retries.spend(performance.now(), this.#open);
    this.#options.metrics.retries.inc({ result: isAllowed ? "retried" : "over_budget" });
    return isAllowed;
  }

  #refuse({ id, headers, dialect, startedAt }: ClientRequest, refused: Refusal, model = ""): Response {
    const { metrics, telemetry } = this.#options;
    metrics.refused.inc({ code: refused.code });
    if (telemetry) reportRefusal(telemetry, { headers, model, startedAt }, refused);
    return errorResponse(refused, dialect, { "x-request-id": id });
  }
}

async function pickFor(request: ClientRequest, pool: ModelPool, tried: string[]): Promise<Picked | Refused> {
  const prompt = await request.parse();
  const { body, headers, signal, startedAt, isRepeatable } = request;
  if (!isRepeatable) return { ok: false, ...REFUSALS.noMemory };
  const { picker } = pool;
  const retry = tried.length > 0 ? { tried, startedAt } : undefined;
  const answer = await picker.pick({ body, headers, signal, retry }, prompt);
  // A picker that is replaced refuses its queue, as when a pool's first pod shows what engine it is.
  return answer.ok || pool.picker === picker ? answer : pickFor(request, pool, tried);
}
