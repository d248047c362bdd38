import { objectOf } from "../../../snapshot/inventory.ts";
import { type Check, PASS, SKIP } from "../../check.ts";
import { addFlags, edit, inContainer } from "./fixes.ts";
import { eachKnownServer, otherContainerListens, unsure } from "./servers.ts";

export const frontendSidecar: Check = {
  code: "EPP421",
  severity: "error",
  claim: "Each Dynamo worker has a frontend that obeys the picker",
  explanation:
    "A Dynamo worker speaks no HTTP, so its pod needs a frontend sidecar on the pool's target port. That frontend must have --router-mode direct, or it chooses a worker again by itself. Prefill workers need none.",
  run(snapshot) {
    if (snapshot.spec.engine !== "dynamo") return SKIP;
    const port = objectOf(snapshot.pool)?.spec.targetPorts[0]?.number ?? 8000;
    return eachKnownServer(snapshot, (server) => {
      const { front, role, isGuess, from } = server.settings;
      if (role.value === "prefill") return SKIP;
      if (!front) {
        if (isGuess || otherContainerListens(server, port))
          return unsure(server, { from: "what takes the requests cannot be recognised" });
        return {
          ...inContainer(server),
          message: "The Dynamo worker has no frontend beside it, so nothing in its pod takes requests",
          evidence: [`${server.name} runs ${from}, and no dynamo.frontend`],
          fix: edit(
            server,
            `add a sidecar that runs "python3 -m dynamo.frontend --router-mode direct --http-port ${port}"`,
          ),
        };
      }
      if (front.routerMode.value === undefined) return unsure(server, front.routerMode);
      if (front.routerMode.value === "direct") return PASS;
      return {
        ...inContainer(server, front),
        message: "The worker's frontend routes by itself, so the picker's choice can be overruled",
        evidence: [
          `the frontend of ${server.name} routes by ${front.routerMode.value} (${front.routerMode.from})`,
        ],
        fix: addFlags(server, ["--router-mode=direct"], front),
      };
    });
  },
};
