import { objectOf } from "../../../snapshot/inventory.ts";
import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { narrowSelector } from "./selector.ts";
import { eachServer, runsThePoolsEngine, serversOf } from "./servers.ts";

const COMPONENT_LABEL = "nvidia.com/dynamo-component-type";

export const frontendSelected: Check = {
  code: "EPP420",
  severity: "error",
  claim: "The pool holds Dynamo's workers, and not its frontend",
  explanation: `The picker chooses a worker by its pod. A pod that only runs the frontend has no load, no cache and no worker id. A selector with the graph's name alone catches it; add ${COMPONENT_LABEL}.`,
  run(snapshot) {
    const pool = objectOf(snapshot.pool);
    if (snapshot.spec.engine !== "dynamo" || !pool) return SKIP;
    const workers = serversOf(snapshot).filter((server) => runsThePoolsEngine(server, snapshot));
    return eachServer(snapshot, (server) => {
      const { name, settings, labels } = server;
      if (settings?.program !== "dynamo.frontend" && labels[COMPONENT_LABEL] !== "frontend") return PASS;
      return {
        object: pool,
        path: specPath("selector"),
        message: "The pool selects a Dynamo frontend, so requests go to a pod that is no worker",
        evidence: [`${name} is a frontend without a worker`],
        fix: narrowSelector(snapshot, workers, server),
      };
    });
  },
};
