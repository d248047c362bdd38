import { objectOf } from "../../../snapshot/inventory.ts";
import { PASS, type ServingCheck, SKIP, specPath } from "../../check.ts";
import { patch } from "../../shell.ts";
import { edit } from "./fixes.ts";
import {
  eachKnownServer,
  isDisaggregated,
  isScraped,
  otherContainerListens,
  serversOf,
  unsure,
} from "./servers.ts";

export const targetPort: ServingCheck = {
  code: "EPP402",
  severity: "error",
  claim: "The pool's target port is where the model servers take requests",
  explanation:
    "The picker names a pod's address and the pool's target port, and the gateway sends the request there. The port is compared with the engine's --port, or with that of the routing sidecar or Dynamo frontend in front of it. In a disaggregated pool it must be the sidecar's, which is what calls the prefill pod.",
  causedBy: ["EPP440"],
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) => {
      const { epp, spec } = snapshot;
      const pool = objectOf(snapshot.pool);
      const { engine, port, metricsPort, front } = server.settings;
      if (!pool || (engine === "dynamo" && !front)) return SKIP;
      if (port.value === undefined) return unsure(server, port);
      const targets = pool.spec.targetPorts.map(({ number }) => number);
      if (targets.some((target) => target === port.value || otherContainerListens(server, target)))
        return PASS;
      const scrapesTarget = engine !== "dynamo" && targets.includes(snapshot.scrapePort ?? 0);
      const reachesEngine = front
        ? engine !== "dynamo" && targets.includes(metricsPort.value ?? 0)
        : scrapesTarget && isScraped(server, snapshot);
      if (reachesEngine && (!front || !isDisaggregated(snapshot))) return PASS;

      const suitsOthers = serversOf(snapshot).some(({ settings }) =>
        targets.includes(settings?.port.value ?? 0),
      );
      const followed = { spec: { server: { modelServerMetricsPort: port.value } } };
      return {
        object: pool,
        path: specPath("targetPorts"),
        message: reachesEngine
          ? "The pool's target port bypasses the routing sidecar, so prefill pods are never used"
          : `Nothing takes requests on the pool's target port ${targets.join(", ")}, so they fail`,
        evidence: [`${server.name} takes requests on ${port.value} (${port.from})`],
        fix: suitsOthers
          ? edit(server, `make it listen on ${targets[0]}, as the pool's other pods do`)
          : [
              patch(pool, { spec: { targetPorts: [{ number: port.value }] } }),
              ...(epp && scrapesTarget && !reachesEngine && !spec?.eppConfig?.configMapRef
                ? [patch(epp, followed)]
                : []),
            ],
      };
    }),
};
