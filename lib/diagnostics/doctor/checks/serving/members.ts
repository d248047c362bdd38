// Pods that a pool selects, and that cannot answer a request.
import { objectOf } from "../../../snapshot/inventory.ts";
import { runningContainers } from "../../../workload/model-server.ts";
import { POD_INDEX_LABEL, WORKER_INDEX_LABEL } from "../../../workload/workload.ts";
import { PASS, type ServingCheck, SKIP, specPath } from "../../check.ts";
import { narrowSelector } from "../engine/selector.ts";
import { combine, hasFigures, membersOf, serversOf, unrecognised } from "../engine/servers.ts";

export const noFollowers: ServingCheck = {
  code: "EPP223",
  severity: "error",
  claim: "The pool leaves out the followers of multi-node servers",
  explanation: `A server that spans several pods takes requests only in its leader. The others run vLLM with --headless, SGLang with a --node-rank above 0, or only join a Ray cluster. They can be Ready all the same, and requests sent to them fail. Select the leaders by ${WORKER_INDEX_LABEL}=0, or in a StatefulSet by ${POD_INDEX_LABEL}=0.`,
  run(snapshot) {
    const pool = objectOf(snapshot.pool);
    if (!pool) return SKIP;
    const { matchLabels } = pool.spec.selector;
    const selectsFirst =
      matchLabels[POD_INDEX_LABEL] === "0" || "statefulset.kubernetes.io/pod-name" in matchLabels;
    return combine(
      membersOf(snapshot).map((member) => {
        const { following, name } = member;
        if (!following || (following.exceptFirst && selectsFirst)) return PASS;
        return {
          object: pool,
          path: specPath("selector"),
          message: "The pool selects the followers of a multi-node server, so requests sent to them fail",
          evidence: [
            `${following.exceptFirst ? `every pod of ${name} but the first` : name} runs with ${following.from}`,
          ],
          fix: narrowSelector(snapshot, serversOf(snapshot), member),
        };
      }),
    );
  },
};

export const onlyServers: ServingCheck = {
  code: "EPP224",
  severity: "warning",
  claim: "The pool selects only model servers",
  explanation:
    "A label for the whole application also selects its web front end, its cache or a download job, and requests sent to those pods fail. A workload is reported when it runs no known engine, does not declare the pool's target port, and shares the pool with one that does run an engine.",
  causedBy: ["EPP222"],
  run(snapshot) {
    const pool = objectOf(snapshot.pool);
    const servers = serversOf(snapshot);
    const engines = servers.filter(({ settings }) => settings);
    if (!pool || engines.length === 0) return SKIP;
    const targets = pool.spec.targetPorts.map(({ number }) => number);
    return combine(
      servers.map((server) => {
        if (server.settings || server.endpoints.some(hasFigures)) return PASS;
        const containers = runningContainers(server.pod);
        const ports = containers.flatMap(({ ports = [] }) => ports.map(({ containerPort }) => containerPort));
        if (ports.some((port) => targets.includes(port))) return unrecognised(server);
        return {
          object: pool,
          path: specPath("selector"),
          severity: ports.length > 0 ? "error" : "warning",
          inferred: ports.length === 0,
          message: "The pool selects pods that are no model servers, so requests sent to them fail",
          evidence: [
            `${server.name} runs ${containers.map(({ image }) => image).join(", ")}, and declares ${ports.length > 0 ? `port ${ports.join(", ")}` : "no port"}`,
          ],
          fix: narrowSelector(snapshot, engines, server),
        };
      }),
    );
  },
};
