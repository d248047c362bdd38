import type { EngineName, Trustable } from "../../cluster/api/choices.ts";
import { freeMemory } from "../../core/free-memory.ts";
import type { Logger } from "../../core/log.ts";
import { ownTurn } from "../../core/own-turn.ts";
import { demandByRole } from "../admission/demand.ts";
import { FlowControl, type Release } from "../admission/flow-control.ts";
import { Rewriter } from "../admission/rewrites.ts";
import type { RoutingConfig } from "../config/load.ts";
import { controlHeader } from "../control-headers.ts";
import { sglangAdapter, skipsCache } from "../engines/cache-use.ts";
import type { Picked, PickRequest, Refused } from "../pick.ts";
import { REFUSALS, type Refusal } from "../pick.ts";
import { inService, type TrackedEndpoint } from "../pool/endpoint.ts";
import type { EndpointPool } from "../pool/endpoint-pool.ts";
import type { TokenizerService } from "../tokenizer/service.ts";
import type { DecisionLog } from "./decision-log.ts";
import { DecisionRecorder } from "./decision-recorder.ts";
import { forDynamo, forSidecar, type WorkerTarget } from "./instructions.ts";
import { type ArrivedRequest, asksNoWork, type RoutingJob } from "./job.ts";
import { bytesOf, withFields } from "./json-bytes.ts";
import type { RequestMetrics } from "./metrics/requests.ts";
import { type Prompt, readPrompt } from "./prompt.ts";
import { responseCallbacks } from "./response-callbacks.ts";
import { mayBeStored, responseIdIn, StoredResponses } from "./stored-responses.ts";
import { type Telemetry, tenantOf } from "./telemetry.ts";
import { TrustPolicy } from "./trust.ts";

interface RouterOptions {
  engine: EngineName;
  routing: RoutingConfig;
  pool: EndpointPool;
  tokenizer: TokenizerService | undefined;
  metrics: RequestMetrics;
  trust: readonly Trustable[];
  maxQueuedBytes: number | undefined;
  telemetry: Telemetry | undefined;
  logger: Logger;
}

/** Takes a request from its body to its endpoint: rewrite, admit, tokenize, queue, schedule. */
export class Router {
  readonly queue: FlowControl | undefined;
  rewriter: Rewriter = new Rewriter([]);
  priorities: ReadonlyMap<string, number> = new Map();
  readonly #options: RouterOptions;
  readonly #decisions: DecisionRecorder;
  readonly #trust: TrustPolicy;
  readonly #stored: StoredResponses;
  #requestedAt = Number.NEGATIVE_INFINITY;

  constructor(options: RouterOptions) {
    const { flowPolicy } = options.routing;
    this.#options = options;
    this.queue = flowPolicy && new FlowControl(flowPolicy, options.maxQueuedBytes);
    this.#decisions = new DecisionRecorder(options.logger, options.telemetry);
    this.#trust = new TrustPolicy(options.trust, options.logger);
    this.#stored = new StoredResponses(options.pool.ask);
  }

  get log(): DecisionLog {
    return this.#decisions.log;
  }

  priorityOf(headers: RoutingJob["headers"]): number {
    return this.priorities.get(controlHeader(headers, "objective", this.#options.routing.isLlmD) ?? "") ?? 0;
  }

  /** `prompt` spares reading a body that the caller has read already. */
  async pick(request: PickRequest, prompt?: Prompt): Promise<Picked | Refused> {
    const { headers = {} } = request;
    const arrival = { ...request, headers, startedAt: performance.now(), asksNoWork: asksNoWork(headers) };
    if (!arrival.asksNoWork) this.#requestedAt = arrival.startedAt;
    const waking = arrival.asksNoWork ? undefined : this.#options.pool.wake();
    const reading = prompt ?? readPrompt(request.body, headers, request.reserve, request.signal);
    const job = this.#read(arrival, reading instanceof Promise ? await reading : reading);
    if (waking) await waking;
    const refusal = this.#admit(job);
    if (refusal) return this.#refuse(job, refusal);

    const storedId = responseIdIn(job.headers, job.prompt.json);
    if (storedId) {
      const holder = this.#stored.recall(storedId) ?? (await this.#search(storedId, job));
      if (holder === "busy") return this.#refuse(job, REFUSALS.searching);
      job.holder = holder;
    }

    // An engine expands each image into tokens that we cannot know, so bytes follow such a prompt further.
    const { json, hasMedia, isHuge } = job.prompt;
    if (isHuge) await ownTurn("later");
    const encoding =
      json && !hasMedia ? this.#options.tokenizer?.encode(json, job.headers[":path"]) : undefined;
    // Most requests wait for neither step, and awaiting a plain value would still cost a microtask.
    const encoded = encoding instanceof Promise ? await encoding : encoding;
    if (isHuge) await ownTurn("later");
    const admission = this.#enqueue(job);
    const release = admission instanceof Promise ? await admission : admission;
    if (release !== "dispatched") return this.#refuse(job, REFUSALS[release]);
    const tokens = encoded && "ids" in encoded ? encoded.ids : undefined;
    for (let busy = tokens && this.#prepare(job); busy; busy = this.#prepare(job)) await busy;
    // A transport frees the body of a request that it has given up.
    const answer = job.signal?.aborted ? this.#refuse(job, REFUSALS.cancelled) : this.#route(job, tokens);
    // The index's match reads the tokens lazily, so nothing may ask it about an endpoint after this.
    if (tokens) freeMemory(tokens);
    return answer;
  }

  /** The autoscaling signal, by role. */
  demand(): Map<string, number | undefined> {
    const { pool, routing } = this.#options;
    const now = performance.now();
    return demandByRole({
      endpoints: inService(pool.endpoints),
      saturation: (endpoints) => routing.saturation(now, endpoints),
      queued: this.queue?.size ?? 0,
      idleMs: now - this.#requestedAt,
    });
  }

  /** A retry's first attempt has searched already. */
  #search(
    id: string,
    { subset, headers, retry }: RoutingJob,
  ): ReturnType<StoredResponses["search"]> | undefined {
    return retry ? undefined : this.#stored.search(id, this.#options.pool.within(subset), headers);
  }

  /** No other endpoint can answer for a stored response, however busy or unwell its holder is. */
  #candidates({ subset, holder }: RoutingJob): readonly TrackedEndpoint[] {
    const allowed = this.#options.pool.within(subset);
    const holding = holder && allowed.find(({ address }) => address === holder.address);
    return holding ? [holding] : allowed;
  }

  #prepare(job: RoutingJob): Promise<void> | undefined {
    const { target: model, prompt } = job;
    return this.#options.pool.index.prepare({
      model,
      cacheSalt: prompt.cacheSalt,
      lora: this.#adapterOf(job),
    });
  }

  #adapterOf({ target, prompt }: RoutingJob): string | undefined {
    const { engine, pool } = this.#options;
    if (engine === "sglang") return sglangAdapter(target, prompt.json, pool.model);
    return pool.isAdapter(target) ? target : undefined;
  }

  #read(arrival: ArrivedRequest, prompt: Prompt): RoutingJob {
    const { headers, startedAt } = arrival;
    const { pool, metrics } = this.#options;
    const { isLlmD } = this.#options.routing;
    const rewritten = prompt.json && this.rewriter.apply(prompt.model, Math.random());
    const target =
      rewritten?.model ??
      ((prompt.json && this.#trust.modelRewrite(controlHeader(headers, "modelRewrite", isLlmD))) ||
        prompt.model);
    const priority = this.priorityOf(headers);
    const tenant = tenantOf(headers, this.#options.routing);
    const meter = metrics.meter(
      { name: prompt.model, isServed: this.rewriter.names(prompt.model) || pool.serves(prompt.model) },
      { name: target, isServed: Boolean(rewritten) || pool.serves(target) },
      startedAt,
      tenant,
    );
    if (rewritten) meter.rewritten(rewritten.rewrite);
    return { ...arrival, prompt, target, priority, tenant, meter };
  }

  #admit({ headers, prompt, subset, priority, asksNoWork }: RoutingJob): Refusal | undefined {
    const { pool, routing } = this.#options;
    if (prompt.isTooLarge) return REFUSALS.noMemory;
    if (prompt.malformed) return { status: 400, code: "BadRequest", message: prompt.malformed };
    const untrusted = this.#trust.refusal(prompt.json, headers);
    if (untrusted) return untrusted;
    const candidates = inService(pool.within(subset));
    if (candidates.length === 0) {
      // A pool that scales from zero is worth waiting for.
      const mayWait = pool.endpoints.length === 0 && routing.flowPolicy?.emptyPoolTtlMs;
      return mayWait ? undefined : this.#nothingEligible();
    }
    if (asksNoWork) return undefined;
    const isShed =
      (!this.queue && priority < 0 && routing.saturation(performance.now(), candidates) >= 1) ||
      routing.admitters.some((admits) => !admits({ at: performance.now(), headers, priority }, candidates));
    return isShed ? REFUSALS.shed : undefined;
  }

  #enqueue(job: RoutingJob): Release | Promise<Release> {
    const { body, headers, subset, signal, priority, tenant: flow, meter } = job;
    if (signal?.aborted) return "cancelled";
    if (!this.queue || job.asksNoWork) return "dispatched";
    const { pool, routing } = this.#options;
    const bytes = Buffer.byteLength(body ?? "");
    const hasRoom = (): boolean => {
      const candidates = inService(pool.within(subset));
      // A request with no candidates leaves the queue to be refused, so that it blocks no other.
      if (candidates.length === 0) return pool.endpoints.length > 0 || !routing.flowPolicy?.emptyPoolTtlMs;
      return (
        routing.flowPolicy?.releases(priority, routing.saturation(performance.now(), candidates)) ?? true
      );
    };
    const admission = this.queue.enter({
      priority,
      flow,
      bytes,
      headers,
      signal,
      isPoolEmpty: pool.endpoints.length === 0,
      hasRoom,
    });
    meter.queued({ flow, priority, bytes }, admission);
    return admission;
  }

  #route(job: RoutingJob, tokens: Uint32Array | undefined): Picked | Refused {
    const { engine, pool, routing } = this.#options;
    const { body = "", headers, prompt, target: model, priority, meter } = job;
    const { cacheSalt, parts, hasMedia } = prompt;
    const at = performance.now();
    const lora = this.#adapterOf(job);
    const isStateful = Boolean(prompt.json?.previous_response_id ?? prompt.json?.conversation);
    // The body of a stateful request is only the end of its prompt.
    const prefix = isStateful
      ? undefined
      : pool.index.lookup({
          at,
          model,
          lora,
          cacheSalt,
          parts,
          tokens: pool.distrustsTokens ? undefined : tokens,
          skipsCache: prompt.json && skipsCache(engine, prompt.json),
        });
    const asksForStream = prompt.json?.stream === true;
    const request = {
      at,
      model,
      headers,
      priority,
      hasMedia,
      asksForStream,
      isStreamed: asksForStream && !job.hidesFirstToken,
      prefix,
      countedTokens: isStateful ? undefined : tokens?.length,
      bodyHash: isStateful ? undefined : prompt.hash,
      route: model ? { model: lora || model, path: headers[":path"]?.split("?", 1)[0] ?? "" } : undefined,
      tried: job.retry?.tried,
      isUninformative: isStateful || job.asksNoWork,
    };
    const inFlight = pool.dispatcher.dispatch(request, this.#candidates(job));
    if (!inFlight) return this.#refuse(job, this.#nothingEligible());

    const { destination, stages, requestHeaders, responseHeaders } = inFlight.scheduled;
    const targetOf = (endpoint: TrackedEndpoint): WorkerTarget => ({
      address: endpoint.address,
      workerId: engine === "dynamo" ? pool.workerId(endpoint) : "",
      rank: prefix?.rankAt(endpoint) ?? job.holder?.rank ?? endpoint.rank,
      ranks: endpoint.ranks,
    });
    const targets = {
      destination: targetOf(destination.winner),
      prefill: stages.prefill && targetOf(stages.prefill.winner),
      encode: stages.encode && targetOf(stages.encode.winner),
    };
    const { fields, ...instructed } =
      engine === "dynamo" ? forDynamo(targets, prompt.json && bytesOf(body)) : forSidecar(targets);
    for (const name of this.#trust.untrustedFields(prompt.json)) fields[name] = "null";
    if (model !== prompt.model) fields.model = JSON.stringify(model);

    meter.picked(inFlight, prefix, Buffer.byteLength(body));
    const { entry, trace } = this.#decisions.record(job, {
      choices: [destination, ...Object.values(stages)],
      rank: targets.destination.ranks && targets.destination.rank,
      prefix: prefix && {
        level: prefix.level,
        promptTokens: prefix.promptTokens,
        cachedTokens: inFlight.cachedTokens,
      },
    });
    const holder = { address: targets.destination.address, rank: targets.destination.rank };
    const storage = mayBeStored(headers, prompt.json) ? { stored: this.#stored, holder } : undefined;
    return {
      ok: true,
      address: destination.winner.address,
      fallbacks: destination.fallbacks.map(({ address }) => address),
      headers: { ...instructed.headers, ...requestHeaders, ...trace?.headers },
      body: Object.keys(fields).length > 0 ? withFields(bytesOf(body), fields) : undefined,
      responseHeaders,
      responseModel: (model !== prompt.model && prompt.model) || undefined,
      mayBeStored: storage !== undefined,
      decision: destination.decision,
      server: { tls: destination.winner.tls, host: destination.winner.host },
      ...responseCallbacks(inFlight, {
        entry,
        trace,
        meter,
        flow: job.tenant,
        onServed: routing.onServed,
        storage,
      }),
    };
  }

  #nothingEligible(): Refusal {
    return this.#options.pool.endpoints.length === 0 ? REFUSALS.emptyPool : REFUSALS.noneEligible;
  }

  #refuse(job: RoutingJob, refused: Refusal): Refused {
    job.meter.refused(refused);
    this.#decisions.record(job, { choices: [], refused }).trace?.ended({ status: refused.status });
    return { ok: false, ...refused };
  }
}
