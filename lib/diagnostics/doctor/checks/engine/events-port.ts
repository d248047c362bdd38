import { DEFAULT_EVENT_PORTS } from "../../../../picker/cache/events.ts";
import { type Check, PASS, SKIP } from "../../check.ts";
import { dialledPorts, F5_EVENT_PORT, publish } from "./events.ts";
import { inContainer } from "./fixes.ts";
import { parametersOf, setParameters } from "./plugins.ts";
import { eachKnownServer, receivesEvents } from "./servers.ts";

export const eventsPort: Check = {
  code: "EPP408",
  severity: "warning",
  claim: "The picker dials the port that has the cache events",
  explanation: `The picker connects to each pod's ZeroMQ port, and a wrong one looks like a pod that has nothing to say. This picker dials the port of the zmq-wire plugin, or else tries ${DEFAULT_EVENT_PORTS.join(" and ")}. F5's is reported to dial ${F5_EVENT_PORT}, not the engines' default of 5557.`,
  run(snapshot) {
    if (snapshot.spec.engine === "dynamo" || !parametersOf("zmq-wire", snapshot)) return SKIP;
    const dialled = dialledPorts(snapshot);
    const isOurs = snapshot.vendor === "kubectl-epp";
    return eachKnownServer(snapshot, (server) => {
      const { value: events, from } = server.settings.events;
      if (events?.state !== "listening") return SKIP;
      if (dialled.includes(events.port) || receivesEvents(server)) return PASS;
      return {
        ...(isOurs ? {} : inContainer(server)),
        inferred: !isOurs,
        message: `The picker dials port ${dialled.join(" or ")} for cache events, which are on ${events.port}, so it gets none`,
        evidence: [`${server.name} publishes on ${events.port} (${from})`],
        fix: isOurs
          ? [setParameters(snapshot, "zmq-wire", { port: events.port })]
          : publish(server, snapshot),
      };
    });
  },
};
