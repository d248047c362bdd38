import { PROCESS_CONFIG_FILE } from "../../../../picker/config/process-config.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, patch, type Shell } from "../../shell.ts";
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
    "The picker scrapes spec.server.modelServerMetricsPort, which defaults to 8000 for vLLM, 30000 for SGLang and 9090 for Dynamo. It does not follow the pool's target port, so a server with another --port needs it set. With a configMapRef the setting is in epp.yaml, and there it defaults to the target port. A pool with several target ports is scraped on each.",
  causedBy: ["EPP402", "EPP440"],
  run(snapshot) {
    const { scrapePort: scraped, spec, config } = snapshot;
    if (spec.eppConfig?.configMapRef && config.state === "unreadable") return unknown(config);
    // llm-d's routing sidecar passes /metrics on. Dynamo's frontend has a page of its own, without the worker's load.
    const serves = ({ settings }: Server): boolean =>
      settings?.metricsPort.value === scraped ||
      (settings?.engine !== "dynamo" && settings?.port.value === scraped);
    return eachKnownServer(snapshot, (server) => {
      const { engine, metrics, metricsPort: port, front } = server.settings;
      if (serves(server) || isScraped(server, snapshot) || otherContainerListens(server, scraped))
        return PASS;
      if (port.value === undefined) return metrics.value === false ? SKIP : unsure(server, port);
      // Prefill pods have no sidecar, so only the port that takes requests suits both roles.
      const suitable = (engine !== "dynamo" && front?.port.value) || port.value;
      return {
        path: specPath("server.modelServerMetricsPort"),
        message: `The picker scrapes port ${scraped}, which has no engine metrics, so it routes without knowing the load`,
        evidence: [`${server.name} has its metrics on ${port.value} (${port.from})`],
        fix: serversOf(snapshot).some(serves)
          ? edit(server, `serve metrics on ${scraped}, as the pool's other pods do`)
          : [setPort(snapshot, suitable)],
      };
    });
  },
};

function setPort({ epp, spec }: PickerSnapshot, modelServerMetricsPort: number): Shell {
  const supplied = spec.eppConfig?.configMapRef?.name;
  return supplied
    ? byHand(
        `set server.modelServerMetricsPort to ${modelServerMetricsPort} in ${PROCESS_CONFIG_FILE} of ConfigMap ${supplied}, then restart the picker`,
      )
    : patch(epp, { spec: { server: { modelServerMetricsPort } } });
}
