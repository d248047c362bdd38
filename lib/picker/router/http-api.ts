import { API_PATHS, DECISIONS_KEPT, type PickerReport } from "../report/report.ts";
import type { Picker } from "./picker.ts";

const DEFAULT_LIMIT = 100;

type Routes = Record<string, { GET(request: Bun.BunRequest): Response | Promise<Response> }>;

/** The picker's metrics and read-only API, as routes for `Bun.serve`. */
export function apiRoutes(
  picker: Pick<Picker, "metrics" | "report" | "decisions" | "decision">,
  role: () => PickerReport["role"],
): Routes {
  const failure = (status: number, message: string): Response => Response.json({ message }, { status });
  return {
    "/metrics": {
      GET: async () =>
        new Response(await picker.metrics(), { headers: { "content-type": "text/plain; version=0.0.4" } }),
    },
    [API_PATHS.state]: { GET: () => Response.json({ ...picker.report(), role: role() }) },
    [API_PATHS.decisions]: {
      GET({ url }) {
        const limit = Number(new URL(url).searchParams.get("limit") ?? DEFAULT_LIMIT);
        return Number.isInteger(limit) && limit >= 0
          ? Response.json({ decisions: picker.decisions({ limit }) })
          : failure(400, "limit must be a whole number");
      },
    },
    [`${API_PATHS.decisions}/:id`]: {
      GET({ params: { id = "" } }) {
        const decision = picker.decision(id);
        return decision
          ? Response.json(decision)
          : failure(404, `no such request among the latest ${DECISIONS_KEPT}`);
      },
    },
  };
}
