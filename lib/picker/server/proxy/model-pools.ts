import { setTimeout as sleep } from "node:timers/promises";
import type { EngineName } from "../../../cluster/api/choices.ts";
import { type Logger, SILENT } from "../../../core/log.ts";
import { excerpt, some } from "../../../core/words.ts";
import { type Rewrite, Rewriter } from "../../admission/rewrites.ts";
import { LLAMA_CPP } from "../../engines/llama-cpp.ts";
import { REFUSALS, type Refusal } from "../../pick.ts";
import type { EndpointSpec } from "../../pool/endpoint.ts";
import type { ProxyReport } from "../../report/proxy-report.ts";
import { createHostedPicker, type HostedPicker, type HostedPickerOptions } from "../../router/picker.ts";
import { ENGINE_LABEL } from "../../scheduler/plugins/sources/core-metrics-extractor.ts";
import { type DiscoveredServer, Discovery } from "./discovery.ts";
import type { ListedModel } from "./identify.ts";
import { partition } from "./partition.ts";

/** How long a request for an unknown model waits for fresh lists, in case the model has just been loaded. */
const RELIST_WAIT_MS = 500;
const NAMES_IN_A_404 = 50;

export interface ModelPoolOptions extends Omit<HostedPickerOptions, "endpoints" | "tokenizer"> {
  /** Undefined compares that pool's prompts as text. Without this function, all are compared so. */
  tokenizerFor?(names: readonly string[]): HostedPickerOptions["tokenizer"];
}

export interface ModelPool {
  /** It is replaced if the servers come to have another engine or block size. */
  picker: HostedPicker;
  /** The number of its endpoints. */
  size: number;
}

interface OpenPool extends ModelPool {
  shape: Shape;
  servers: readonly DiscoveredServer[];
}

interface Shape {
  engine: string | undefined;
  blockSize: number | undefined;
}

/**
 * One picker for each base model, so that each has its own tokenizer, index and queue. An InferencePool, which
 * `poolName` names, is one pool by definition. Engine and block size are discovered unless the options give them.
 */
export class ModelPools {
  readonly #options: ModelPoolOptions;
  readonly #logger: Logger;
  readonly #discovery: Discovery;
  #pools = new Map<string, OpenPool>();
  #byModel = new Map<string, { pool: OpenPool; model: ListedModel }>();
  #unresolved: readonly string[] = [];
  #priorities: Readonly<Record<string, number>> = {};
  #rewrites: readonly Rewrite[] = [];
  #rewriter = new Rewriter([]);
  #isClosed = false;

  constructor(options: ModelPoolOptions) {
    this.#options = options;
    this.#logger = options.logger ?? SILENT;
    this.#discovery = new Discovery(options.apiKey, this.#logger, () => this.#regroup());
    // Throws now for bad options, and not when the first server answers.
    createHostedPicker({ ...options, logger: SILENT }).close();
  }

  get all(): ModelPool[] {
    return [...this.#pools.values()];
  }

  get pickers(): HostedPicker[] {
    return this.all.map(({ picker }) => picker);
  }

  get models(): ListedModel[] {
    return [...this.#byModel.values()].map(({ model }) => model);
  }

  get hasEndpoints(): boolean {
    return this.#pools.values().some(({ size }) => size > 0);
  }

  setEndpoints(specs: readonly EndpointSpec[], unresolved: readonly string[] = []): void {
    this.#unresolved = unresolved;
    this.#discovery.setEndpoints(specs);
  }

  setPriorities(priorities: Readonly<Record<string, number>>): void {
    this.#priorities = priorities;
    for (const picker of this.pickers) picker.setPriorities(priorities);
  }

  setRewrites(rewrites: readonly Rewrite[]): void {
    this.#rewrites = rewrites;
    this.#rewriter = new Rewriter(rewrites);
    for (const picker of this.pickers) picker.setRewrites(rewrites);
  }

  /** Resolves when every server has answered or failed to, and its load has been read. */
  async refresh(): Promise<void> {
    await this.#discovery.refresh();
    await Promise.all(this.pickers.map((picker) => picker.refresh()));
  }

  /** Undefined if the model is not known at this moment. */
  poolFor(model: string): ModelPool | undefined {
    const listed = this.#byModel.get(model)?.pool;
    if (listed) return listed;
    const pools = [...this.#pools.values()];
    if (pools.length === 1 && (model === "" || this.#rewriter.apply(model, 0))) return pools[0];
    // SGLang names an adapter BASE:ADAPTER.
    const base = this.#byModel.get(model.split(":", 1)[0] as string)?.pool;
    if (base?.shape.engine === "sglang") return base;
    return pools.find(({ servers }) => servers.every(({ identity }) => !identity || identity.unlisted));
  }

  /** For a model that `poolFor` does not know. */
  async find(model: string): Promise<ModelPool | Refusal> {
    await Promise.race([this.#discovery.refresh(), sleep(RELIST_WAIT_MS, undefined, { ref: false })]);
    const pool = this.poolFor(model);
    if (pool) return pool;
    if (this.#pools.size === 0) return REFUSALS.emptyPool;
    const isComplete =
      this.#unresolved.length === 0 && this.#discovery.servers.every(({ identity }) => identity);
    const caveat = isComplete ? "" : ", but some servers have not answered yet";
    const known = `the models are ${some([...this.#byModel.keys()], NAMES_IN_A_404)}${caveat}`;
    return model === ""
      ? { status: 400, code: "BadRequest", message: `the request names no model; ${known}` }
      : {
          status: 404,
          code: "model_not_found",
          message: `there is no model "${excerpt(model, 100)}"; ${known}`,
        };
  }

  report(): ProxyReport {
    const unidentified = this.#discovery.servers.flatMap(({ spec, identity, trouble }) =>
      trouble && (!identity || identity.unlisted) ? { name: spec.name ?? spec.address, trouble } : [],
    );
    const trouble = { reason: "unresolved", message: "its name does not resolve" };
    return {
      pools: [...this.#pools.values()].map((pool) => ({
        ...pool.picker.report(),
        engine: pool.shape.engine ?? "unknown",
        models: [...this.#byModel].flatMap(([name, each]) => (each.pool === pool ? name : [])),
      })),
      unidentified: [...this.#unresolved.map((name) => ({ name, trouble })), ...unidentified],
    };
  }

  close(): void {
    this.#isClosed = true;
    this.#discovery.close();
    for (const picker of this.pickers) picker.close();
  }

  #regroup(): void {
    if (this.#isClosed) return;
    const { poolName } = this.#options;
    const { servers } = this.#discovery;
    const before = this.pickers;
    const groups = poolName ? new Map([[poolName, servers]]) : partition(servers);
    this.#pools = new Map([...groups].map(([name, members]) => [name, this.#update(name, members)]));
    for (const picker of new Set(before).difference(new Set(this.pickers))) picker.close();

    this.#byModel = new Map();
    for (const pool of this.#pools.values()) {
      for (const model of pool.servers.flatMap(({ identity }) => identity?.models ?? []))
        this.#byModel.getOrInsert(model.id, { pool, model });
    }
  }

  /** A pool keeps its picker, and so its index, for as long as any of its servers has the shape that it was made for. */
  #update(name: string, servers: readonly DiscoveredServer[]): OpenPool {
    const shapes = servers.flatMap(({ identity }): Shape | [] => {
      const { engine = identity?.engine, blockSize = identity?.blockSize } = this.#options;
      return identity ? { engine, blockSize } : [];
    });
    const known = this.#pools.get(name);
    const fits = known && (shapes.length === 0 || shapes.some((shape) => Bun.deepEquals(shape, known.shape)));
    const { engine, blockSize } = this.#options;
    const shape = fits ? known.shape : (shapes[0] ?? { engine, blockSize });
    const picker = fits ? known.picker : this.#open(name, shape, servers);
    picker.setEndpoints(servers.map((server) => this.#specOf(server)));
    const size = new Set(servers.map(({ spec }) => spec.address)).size;
    return Object.assign(known ?? {}, { picker, shape, servers, size });
  }

  #open(name: string, { engine, blockSize }: Shape, servers: readonly DiscoveredServer[]): HostedPicker {
    const names = servers.flatMap(({ identity }) => identity?.models.map(({ id }) => id) ?? []);
    const tokenizer = this.#options.tokenizerFor?.(names);
    // Only these engines name their model in their metrics, and publish the events that tokens are for.
    const canDiscover = engine !== undefined && engine !== LLAMA_CPP;
    const picker = createHostedPicker({
      ...this.#options,
      engine: canDiscover ? (engine as EngineName) : undefined,
      blockSize,
      tokenizer: canDiscover || tokenizer?.name || tokenizer?.renderer ? tokenizer : undefined,
      poolName: name,
      metricLabels: { pool: name },
    });
    picker.setPriorities(this.#priorities);
    picker.setRewrites(this.#rewrites);
    this.#logger.info({ pool: name, engine, blockSize }, "opened a pool");
    return picker;
  }

  #specOf({ spec, identity }: DiscoveredServer): EndpointSpec {
    if (this.#options.engine || !identity?.engine) return spec;
    return {
      ...spec,
      labels: { [ENGINE_LABEL]: identity.engine, ...spec.labels },
      hasOnlySlots: identity.engine === LLAMA_CPP && identity.hasMetrics === false,
    };
  }
}
