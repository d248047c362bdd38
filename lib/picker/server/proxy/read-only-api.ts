import { POOLS_PATH } from "../../report/proxy-report.ts";
import { API_PATHS, DECISIONS_KEPT, type DecisionReport } from "../../report/report.ts";
import { apiRoutes } from "../../router/http-api.ts";
import { mergePages } from "../../router/metrics/registry.ts";
import type { Picker } from "../../router/picker.ts";
import type { ModelPools } from "./model-pools.ts";

type Handler = (request: Bun.BunRequest, server: Bun.Server<undefined>) => Response | Promise<Response>;

/** A picker's metrics and read-only API, over all of a proxy's pickers. */
export function proxyApi(
  pools: ModelPools,
  ownMetrics: () => Promise<string>,
): Record<string, { GET: Handler }> {
  const newestFirst = (decisions: DecisionReport[]): DecisionReport[] =>
    decisions.sort((a, b) => b.time.localeCompare(a.time));
  const merged: Parameters<typeof apiRoutes>[0] = {
    metrics: async () =>
      mergePages(await Promise.all([...pools.pickers.map((each) => each.metrics()), ownMetrics()])),
    report: () => (pools.pickers[0] as Picker).report(),
    decisions: ({ limit = DECISIONS_KEPT } = {}) =>
      newestFirst(pools.pickers.flatMap((each) => each.decisions({ limit }))).slice(0, limit),
    decision: (id) => newestFirst(pools.pickers.flatMap((each) => each.decision(id) ?? []))[0],
  };
  const routes = apiRoutes(merged, () => "active");
  return {
    ...routes,
    [API_PATHS.state]: {
      GET({ url }) {
        const model = new URL(url).searchParams.get("model");
        const report = pools.report().pools.find(({ models }) => model === null || models.includes(model));
        return Response.json(report ?? { message: `no such pool; see ${POOLS_PATH}` }, {
          status: report ? 200 : 404,
        });
      },
    },
    [POOLS_PATH]: { GET: () => Response.json(pools.report()) },
  };
}
