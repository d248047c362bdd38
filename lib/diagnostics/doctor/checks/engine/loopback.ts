import { isLoopback } from "../../../../core/address.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import { runningContainers } from "../../../workload/model-server.ts";
import { PASS, type ServingCheck, SKIP } from "../../check.ts";
import { addFlags, inContainer, setVariable } from "./fixes.ts";
import { eachKnownServer, isScraped, otherContainerListens, unsure } from "./servers.ts";

export const loopback: ServingCheck = {
  code: "EPP403",
  severity: "error",
  claim: "The model servers listen beyond their own pod",
  explanation:
    "SGLang and trtllm-serve listen on 127.0.0.1 unless they are given --host. Such a server answers a port-forward, and neither the gateway nor the picker. It is no fault where a sidecar takes the requests.",
  run: (snapshot) =>
    eachKnownServer(snapshot, (server) => {
      const { engine, host, front } = server.settings;
      const targets = objectOf(snapshot.pool)?.spec.targetPorts ?? [];
      // Without a pool, nothing says on which port a proxy would listen.
      const isProxied =
        front ||
        (targets.length === 0
          ? runningContainers(server.pod).length > 1
          : targets.some(({ number }) => otherContainerListens(server, number)));
      if (isProxied && engine !== "dynamo") return SKIP;
      if (isScraped(server, snapshot)) return PASS;
      if (host.value === undefined) return unsure(server, host);
      if (!isLoopback(host.value)) return PASS;
      return {
        ...inContainer(server),
        message: "The model server listens only inside its pod, so nothing else can reach it",
        evidence: [`${server.name} listens on ${host.value} (${host.from})`],
        fix:
          engine === "dynamo"
            ? setVariable(server, "DYN_SYSTEM_HOST", "0.0.0.0")
            : addFlags(server, ["--host=0.0.0.0"]),
      };
    }),
};
