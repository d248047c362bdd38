import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { logsOf } from "../signals.ts";
import { parametersOf, setParameters } from "./plugins.ts";
import { eachKnownServer, unsure } from "./servers.ts";

const ENDPOINT = "component.backend.endpoint.generate";

export const natsSubject: Check = {
  code: "EPP425",
  severity: "warning",
  claim: "F5's picker subscribes to the subjects that Dynamo uses",
  explanation:
    "Dynamo 1.5 publishes cache events on a subject for each endpoint, which the default subject of F5's picker is reported to miss. The release is read from the worker's image tag, and the finding is dropped once the picker logs a first message.",
  run(snapshot) {
    const parameters = parametersOf("dynamo-wire", snapshot);
    if (snapshot.spec.engine !== "dynamo" || snapshot.vendor !== "f5" || !parameters) return SKIP;
    if (parameters.kv_events_topic || logsOf(snapshot).includes("first message received")) return PASS;
    return eachKnownServer(snapshot, (server) => {
      const release = /:v?(\d+\.\d+)\.\d[^/]*$/.exec(server.settings.image)?.[1];
      if (!release) return unsure(server, { from: "the image's tag names no Dynamo release" });
      if (Bun.semver.order(`${release}.0`, "1.5.0") < 0) return PASS;
      const topics = { kv_events_topic: `${ENDPOINT}.kv-events`, kv_metrics_topic: `${ENDPOINT}.kv_metrics` };
      return {
        inferred: true,
        path: specPath("eppConfig"),
        message: "The picker's default NATS subject misses this Dynamo's events, so cache routing is off",
        evidence: [`${server.name} runs Dynamo ${release}, and dynamo-wire has no kv_events_topic`],
        fix: [setParameters(snapshot, "dynamo-wire", topics)],
      };
    });
  },
};
