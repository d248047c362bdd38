import { messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import type { Refusal } from "../../pick.ts";
import { isFromThisMachine } from "../../router/http-api.ts";
import type { Telemetry } from "../../router/telemetry.ts";
import { Budget } from "../budget.ts";
import { budgetFor, DEFAULT_MEMORY_BYTES } from "../limits.ts";
import { listenOrFail } from "../serve/listeners.ts";
import { dialectOf, errorResponse } from "./api-errors.ts";
import { Forwarder } from "./forwarder.ts";
import { ProxyMetrics } from "./metrics.ts";
import { describeModel, describeModels } from "./model-list.ts";
import type { ModelPools } from "./model-pools.ts";
import { proxyApi } from "./read-only-api.ts";
import { isInferenceRoute, isStoredResponseRoute } from "./routes.ts";

/** How long an upload may stall, and a connection sit unused. It outlasts the 60 s of most load balancers. */
const IDLE_SECONDS = 75;
const MODELS_PATH = "/v1/models";

interface ProxyOptions {
  host: string;
  port: number;
  /** Opens the metrics and the read-only API to other machines, on a port of their own. */
  metricsPort?: number;
  budget?: Budget;
  isReady?(): boolean;
  telemetry?: Telemetry;
  logger: Logger;
}

export interface RunningProxy {
  url: string;
  ports: { http: number; metrics?: number };
  /** Takes no new connection, and waits for the open requests for up to `graceMs`. */
  close(graceMs: number): Promise<void>;
}

/** Puts the pools on an OpenAI- and Anthropic-compatible port. */
export async function listenProxy(pools: ModelPools, options: ProxyOptions): Promise<RunningProxy> {
  const { host: hostname, isReady = () => true, telemetry, logger } = options;
  const { budget = new Budget(budgetFor(DEFAULT_MEMORY_BYTES)) } = options;
  const metrics = new ProxyMetrics();
  const forwarder = new Forwarder({ pools, budget, metrics, telemetry, logger });

  function answer(request: Request, server: Bun.Server<undefined>): Response | Promise<Response> {
    const { method, url } = request;
    const { pathname, search } = new URL(url);
    const waitForEngine = (): void => server.timeout(request, 0);
    if (isInferenceRoute(method, pathname)) return forwarder.infer(request, pathname + search, waitForEngine);
    if (isStoredResponseRoute(method, pathname)) {
      waitForEngine();
      return forwarder.followUp(request, pathname + search);
    }
    const own = method === "GET" || method === "HEAD" ? ownPage(pathname) : undefined;
    if (own) return own;
    const message =
      "the proxy has no such route; it forwards inference only, such as POST /v1/chat/completions";
    return refuse(request, { status: 404, code: "NotFound", message });
  }

  function ownPage(path: string): Response | undefined {
    if (path === "/health")
      return new Response(null, { status: isReady() && pools.hasEndpoints ? 200 : 503 });
    if (path === MODELS_PATH) return Response.json(describeModels(pools.models));
    const model = pools.models.find(({ id }) =>
      [id, encodeURIComponent(id)].includes(path.slice(MODELS_PATH.length + 1)),
    );
    return model && path.startsWith(`${MODELS_PATH}/`) ? Response.json(describeModel(model)) : undefined;
  }

  const api = proxyApi(pools, () => {
    metrics.heldBytes.set(budget.used);
    metrics.openRequests.set(forwarder.open);
    return metrics.text();
  });
  const server = await listenOrFail(options.port, "--port", async (port) =>
    Bun.serve({
      hostname,
      port,
      development: false,
      idleTimeout: IDLE_SECONDS,
      // The limit is applied on reading, where the refusal can have the API's shape.
      maxRequestBodySize: Number.MAX_SAFE_INTEGER,
      routes: forThisMachine(api),
      fetch: answer,
      error(error) {
        if (error.name !== "AbortError") logger.error({ error: messageOf(error) }, "a request failed");
        return errorResponse(
          { status: 500, code: "InternalError", message: "see the proxy's log" },
          "openai",
        );
      },
    }),
  );
  const metricsServer =
    options.metricsPort === undefined
      ? undefined
      : await listenOrFail(options.metricsPort, "--metrics-port", async (port) =>
          Bun.serve({ hostname, port, development: false, routes: api }),
        );

  return {
    url: server.url.origin,
    ports: { http: server.port as number, metrics: metricsServer?.port },
    async close(graceMs) {
      using _ = setTimeout(() => void server.stop(true), graceMs);
      await server.stop();
      await metricsServer?.stop(true);
      forwarder.close();
    },
  };
}

function refuse({ url, headers }: Request, refusal: Refusal): Response {
  return errorResponse(refusal, dialectOf(new URL(url).pathname, headers.has("anthropic-version")));
}

type Api = ReturnType<typeof proxyApi>;

/** Clients share this port, and must not learn of each other's requests or of the engines' addresses. */
function forThisMachine(api: Api): Api {
  const message =
    "this is served only to the proxy's own machine; ask from there, or start it with --metrics-port";
  const guarded = Object.entries(api).map(([path, { GET }]): [string, Api[string]] => [
    path,
    {
      GET(request, server) {
        return isFromThisMachine(request, server)
          ? GET(request, server)
          : refuse(request, { status: 403, code: "Forbidden", message });
      },
    },
  ]);
  return Object.fromEntries(guarded);
}
