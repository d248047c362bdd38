import { type Check, PASS, SKIP } from "../../check.ts";
import { addFlags, inContainer, setVariable } from "./fixes.ts";
import { parametersOf } from "./plugins.ts";
import { eachKnownServer, receivesEvents, unsure } from "./servers.ts";

export const eventPlane: Check = {
  code: "EPP422",
  severity: "warning",
  claim: "Dynamo's workers publish to NATS",
  explanation:
    "The picker hears Dynamo's cache events only on NATS. Workers used NATS by default in Dynamo 0.9, and use ZeroMQ by 1.3, so they need DYN_EVENT_PLANE=nats or --event-plane nats.",
  run(snapshot) {
    if (snapshot.spec.engine !== "dynamo" || !parametersOf("dynamo-wire", snapshot)) return SKIP;
    return eachKnownServer(snapshot, (server) => {
      const { eventPlane: plane, image } = server.settings;
      if (plane.value === "nats" || receivesEvents(server) || (plane.isDefault && /:v?0\.\d/.test(image)))
        return PASS;
      if (plane.value === undefined) return unsure(server, plane);
      return {
        ...inContainer(server),
        inferred: plane.isDefault,
        message: "The Dynamo worker does not publish to NATS, so the picker gets no cache events",
        evidence: [`the event plane of ${server.name} is ${plane.value} (${plane.from})`],
        fix: plane.from.startsWith("--")
          ? addFlags(server, ["--event-plane=nats"])
          : setVariable(server, "DYN_EVENT_PLANE", "nats"),
      };
    });
  },
};
