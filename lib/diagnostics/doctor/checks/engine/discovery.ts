import { type Check, PASS, SKIP } from "../../check.ts";
import { addFlags, inContainer, setVariable } from "./fixes.ts";
import { eachKnownServer, loadOf, receivesEvents, unsure } from "./servers.ts";

export const discovery: Check = {
  code: "EPP424",
  severity: "error",
  claim: "Dynamo's workers can be told by their pods",
  explanation:
    "The picker names a worker by its id, which under Kubernetes discovery is a hash of the pod's name. With etcd or files the id is arbitrary. This picker then reads it from the worker_id label of the metrics, where there is one; with F5's, requests are reported to fail with \"does not identify a known worker\".",
  run(snapshot) {
    if (snapshot.spec.engine !== "dynamo") return SKIP;
    const isF5 = snapshot.vendor === "f5";
    return eachKnownServer(snapshot, (server) => {
      const backend = server.settings.discovery;
      if (backend.value === "kubernetes") return PASS;
      if (!isF5 && (receivesEvents(server) || loadOf(server, snapshot)?.workerId)) return PASS;
      if (backend.value === undefined) return unsure(server, backend);
      return {
        ...inContainer(server),
        severity: isF5 || server.page ? "error" : "warning",
        inferred: true,
        message:
          "The Dynamo worker's id does not follow from its pod, so the picker names workers that do not exist",
        evidence: [`${server.name} is discovered through ${backend.value} (${backend.from})`],
        fix: backend.from.startsWith("--")
          ? addFlags(server, ["--discovery-backend=kubernetes"])
          : setVariable(server, "DYN_DISCOVERY_BACKEND", "kubernetes"),
      };
    });
  },
};
