import { isLoopback } from "../../core/address.ts";
import { API_PATHS, DECISIONS_KEPT, type PickerReport } from "../report/report.ts";
import type { Picker } from "./picker.ts";

const DEFAULT_LIMIT = 100;
/** A decision's cached tokens would confirm a guess at someone else's prompt. */
const LOOPBACK_ONLY =
  'decisions are served to loopback only; use "kubectl epp explain", or "kubectl port-forward"';
const RELAY_HEADERS = ["forwarded", "x-forwarded-for", "x-forwarded-proto", "x-real-ip"];
/** Istio's sidecar passes on other pods' connections from this address. */
const MESH_SOURCE = /127\.0\.0\.6$/;

type Routes = Record<
  string,
  { GET(request: Bun.BunRequest, server: Bun.Server<undefined>): Response | Promise<Response> }
>;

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
      GET(request, server) {
        if (!isFromThisMachine(request, server)) return failure(403, LOOPBACK_ONLY);
        const { url } = request;
        const limit = Number(new URL(url).searchParams.get("limit") ?? DEFAULT_LIMIT);
        return Number.isInteger(limit) && limit >= 0
          ? Response.json({ decisions: picker.decisions({ limit }) })
          : failure(400, "limit must be a whole number");
      },
    },
    [`${API_PATHS.decisions}/:id`]: {
      GET(request, server) {
        if (!isFromThisMachine(request, server)) return failure(403, LOOPBACK_ONLY);
        const decision = picker.decision(request.params.id ?? "");
        return decision
          ? Response.json(decision)
          : failure(404, `no such request among the latest ${DECISIONS_KEPT}`);
      },
    },
  };
}

/** The name is checked too, because a web page can point its own at 127.0.0.1. */
export function isFromThisMachine(request: Request, server: Bun.Server<undefined>): boolean {
  const peer = server.requestIP(request)?.address ?? "";
  const isRelayed = MESH_SOURCE.test(peer) || RELAY_HEADERS.some((name) => request.headers.has(name));
  return !isRelayed && isLoopback(peer) && isLoopback(new URL(request.url).hostname);
}
