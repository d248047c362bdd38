import { roleOf } from "../../../../picker/engines/roles.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { PASS, type ServingCheck, SKIP } from "../../check.ts";
import { addFlags, edit, inContainer } from "./fixes.ts";
import { eachKnownServer, isDisaggregated, otherContainerListens, serversOf, unsure } from "./servers.ts";

const CONNECTOR = { kv_connector: "NixlConnector", kv_role: "kv_both" };

export const kvTransfer: ServingCheck = {
  code: "EPP433",
  severity: "error",
  claim: "Prefill pods can hand their work to decode pods",
  explanation:
    "The picker only names the prefill pod, in a header. For vLLM and SGLang, a routing sidecar in the decode pod acts on that header, and the engines need --kv-transfer-config or --disaggregation-mode to move the cache. Without either, the prefill GPUs do nothing useful.",
  causedBy: ["EPP432", "EPP440"],
  run(snapshot) {
    const hasPrefill = serversOf(snapshot).some(({ labels }) => roleOf(labels).prefill);
    if (!isDisaggregated(snapshot) || !hasPrefill) return SKIP;
    const port = objectOf(snapshot.pool)?.spec.targetPorts[0]?.number ?? 0;
    return eachKnownServer(snapshot, (server) => {
      const { engine, role, front } = server.settings;
      const { decode } = roleOf(server.labels);
      if (role.value === undefined) return unsure(server, role);
      // A Dynamo decode worker needs no flag.
      if (role.value === "none" && !(engine === "dynamo" && decode)) {
        const flag =
          engine === "vllm"
            ? `--kv-transfer-config=${JSON.stringify(CONNECTOR)}`
            : `--disaggregation-mode=${decode ? "decode" : "prefill"}`;
        return {
          ...inContainer(server),
          message: "The engine cannot hand over a KV cache, so each prompt is computed twice",
          evidence: [`${server.name} has ${role.from}`],
          fix: addFlags(server, [flag]),
        };
      }
      if (!decode || engine === "dynamo" || front) return PASS;
      // Other routers call the prefill pod themselves.
      if (!snapshot.epp) return PASS;
      if (snapshot.vendor === "f5" || otherContainerListens(server, port))
        return unsure(server, { from: "what calls the prefill pod cannot be recognised" });
      return {
        ...inContainer(server),
        message:
          "The decode pod has no routing sidecar, so the prefill pod that the picker names is never called",
        evidence: [`${server.name} takes requests in the engine itself`],
        fix: edit(server, `add llm-d's routing sidecar on port ${port}, and move the engine to another port`),
      };
    });
  },
};
