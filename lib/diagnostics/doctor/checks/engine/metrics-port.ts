import { scrapePort } from "../../../snapshot/servers.ts";
import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { patch } from "../../shell.ts";
import { edit } from "./fixes.ts";
import {
  eachKnownServer,
  isScraped,
  otherContainerListens,
  type Server,
  serversOf,
  unsure,
} from "./servers.ts";

export const metricsPort: Check = {
  code: "EPP405",
  severity: "error",
  claim: "The picker scrapes the port that has the metrics",
  explanation:
    "The picker scrapes spec.server.modelServerMetricsPort, which defaults to 8000 for vLLM, 30000 for SGLang and 9090 for Dynamo. It does not follow the pool's target port, so a server with another --port needs it set.",
  causedBy: ["EPP402", "EPP440"],
  run(snapshot) {
    const scraped = scrapePort(snapshot.spec);
    // llm-d's routing sidecar passes /metrics on. Dynamo's frontend has a page of its own, without the worker's load.
    const serves = ({ settings }: Server): boolean =>
      settings?.metricsPort.value === scraped ||
      (settings?.engine !== "dynamo" && settings?.port.value === scraped);
    return eachKnownServer(snapshot, (server) => {
      const { metrics, metricsPort: port } = server.settings;
      if (serves(server) || isScraped(server, snapshot) || otherContainerListens(server, scraped))
        return PASS;
      if (port.value === undefined) return metrics.value === false ? SKIP : unsure(server, port);
      return {
        path: specPath("server.modelServerMetricsPort"),
        message: `The picker scrapes port ${scraped}, which has no engine metrics, so it routes without knowing the load`,
        evidence: [`${server.name} has its metrics on ${port.value} (${port.from})`],
        fix: serversOf(snapshot).some(serves)
          ? edit(server, `serve metrics on ${scraped}, as the pool's other pods do`)
          : [patch(snapshot.epp, { spec: { server: { modelServerMetricsPort: port.value } } })],
      };
    });
  },
};
