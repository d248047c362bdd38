import type { Exclusion } from "../../scheduler/schedule.ts";
import type { TrackedEndpoint } from "../endpoint.ts";

/** How long a 404 excludes an endpoint. Shorter repeats the failure more often; longer delays a fixed pod. */
const MISSING_MS = 15_000;
/** Bounds memory, because clients choose both the model and the path. */
const MAX_ROUTES = 1024;
const MAX_NAME_LENGTH = 512;

/** A 404 may be about the path as well as the model, so what it teaches holds only for the pair. */
export interface ModelRoute {
  model: string;
  path: string;
}

interface RouteRecord {
  model: string;
  isServed: boolean;
  servedBy: WeakSet<TrackedEndpoint>;
  missingAt: WeakMap<TrackedEndpoint, number>;
  /** The endpoint that last answered 404. */
  lastMissing?: TrackedEndpoint;
}

/** Which endpoints serve which model: by their `/v1/models`, else their metrics, and by their 404s. */
export class ServedModels {
  /** The most recently used is last. */
  readonly #routes = new Map<string, RouteRecord>();
  /** The names that an endpoint has answered. They are kept apart, so that made-up names cannot push them out. */
  readonly #answered = new Set<string>();
  #hasSeenUnknownName = false;

  /** Once clients have sent a name that gets 404, each name has to be answered before it is believed. */
  doubts(model: string): boolean {
    return this.#hasSeenUnknownName && !this.#answered.has(model);
  }

  /** `declared` rests on what the endpoints say of themselves. A name that none of them knows excludes none. */
  exclusions(
    route: ModelRoute,
    endpoints: readonly TrackedEndpoint[],
    at: number,
  ): Partial<Record<"declared" | "learned", Exclusion<TrackedEndpoint>>> {
    const answers = this.#routes.get(keyOf(route));
    const learned = answers?.lastMissing && {
      name: "model",
      excludes: (endpoint: TrackedEndpoint) => isMissing(answers, endpoint, at),
    };
    const { model } = route;
    const servers = endpoints.filter((endpoint) => endpoint.declares(model));
    if (servers.length === 0 || servers.length === endpoints.length) return { learned };

    const base = servers.map(({ models }) => models?.get(model)?.parent).find(Boolean);
    const isBusy = servers.every(({ load, health }) => load?.waiting || health.isEjected);
    const excludes = (endpoint: TrackedEndpoint): boolean => {
      if (endpoint.declares(model) || !(endpoint.models ?? endpoint.modelName)) return false;
      // Metrics give only the first of a pod's names, and vLLM can load an adapter when first asked for it.
      const mayServe = !endpoint.models || (base !== undefined && endpoint.models.has(base));
      if (!mayServe || (answers && isMissing(answers, endpoint, at))) return true;
      return !isBusy && !answers?.servedBy.has(endpoint);
    };
    return { declared: { name: "model", excludes }, learned };
  }

  served(route: ModelRoute, endpoint: TrackedEndpoint): void {
    const answers = this.#recordFor(route);
    answers.isServed = true;
    answers.servedBy.add(endpoint);
    answers.missingAt.delete(endpoint);
    if (this.#answered.size < MAX_ROUTES && route.model.length <= MAX_NAME_LENGTH)
      this.#answered.add(route.model);
  }

  /** Returns whether the 404 is a fault of the endpoint, and not just a model or a path that it does not have. */
  notFound(route: ModelRoute, endpoint: TrackedEndpoint, at: number): boolean {
    const answers = this.#recordFor(route);
    const isUnknownEverywhere = !answers.isServed && (answers.lastMissing ?? endpoint) !== endpoint;
    answers.servedBy.delete(endpoint);
    if (!isUnknownEverywhere) answers.lastMissing = endpoint;
    if (endpoint.declares(route.model)) return !isUnknownEverywhere;
    answers.missingAt.set(endpoint, at);
    this.#hasSeenUnknownName = true;
    return false;
  }

  /** For each endpoint, the models that a peer has served and that it answers with 404. */
  missing(at: number): (endpoint: TrackedEndpoint) => string[] {
    const routes = [...this.#routes.values()].filter(({ isServed, lastMissing }) => isServed && lastMissing);
    return (endpoint) => [
      ...new Set(routes.filter((answers) => isMissing(answers, endpoint, at)).map(({ model }) => model)),
    ];
  }

  #recordFor(route: ModelRoute): RouteRecord {
    const key = keyOf(route);
    const answers = this.#routes.get(key) ?? {
      model: route.model,
      isServed: false,
      servedBy: new WeakSet(),
      missingAt: new WeakMap(),
    };
    this.#routes.delete(key);
    if (key.length <= MAX_NAME_LENGTH) this.#routes.set(key, answers);
    if (this.#routes.size > MAX_ROUTES) this.#routes.delete(this.#routes.keys().next().value as string);
    return answers;
  }
}

function keyOf({ model, path }: ModelRoute): string {
  return `${path} ${model}`;
}

function isMissing({ missingAt }: RouteRecord, endpoint: TrackedEndpoint, at: number): boolean {
  return at - (missingAt.get(endpoint) ?? Number.NEGATIVE_INFINITY) < MISSING_MS;
}
