import { CannotRun, messageOf } from "../../core/failure.ts";
import type { Controller } from "./controller.ts";

/** /healthz says that the process answers, and /readyz that its caches are current. A standby is both. */
export function serveProbes(
  controller: Controller,
  port: number,
  hostname: string | undefined,
): Bun.Server<undefined> {
  const routes = {
    "/healthz": new Response("ok\n"),
    "/readyz": (): Response => {
      const stale = controller.staleCaches;
      return stale.length > 0
        ? new Response(`not watching ${stale.join(", ")}\n`, { status: 503 })
        : new Response("ok\n");
    },
    "/metrics": (): Promise<Response> => controller.metrics.page(),
  };
  try {
    return Bun.serve({ port, hostname, routes, development: false });
  } catch (error) {
    throw new CannotRun(
      `cannot listen on ${hostname ?? ""}:${port} (${messageOf(error)}); choose another --http-port or --bind`,
    );
  }
}
