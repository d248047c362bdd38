import { isIP } from "node:net";
import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, patch, patchFromVariables } from "../../shell.ts";
import { eachKnownServer, receivesEvents, unsure } from "./servers.ts";

export const natsAddress: Check = {
  code: "EPP423",
  severity: "warning",
  claim: "The picker and Dynamo's workers use the same NATS",
  explanation:
    "spec.natsURL is compared with the workers' NATS_SERVER, after both are reduced to a Service, a namespace and a port. Two names may still lead to one server, so a difference is inferred, and is dropped when events are seen to arrive.",
  run(snapshot) {
    const { engine, natsURL } = snapshot.spec;
    if (engine !== "dynamo" || !natsURL) return SKIP;
    const reduce = (url: string): string => serviceOf(url, snapshot.namespace);
    return eachKnownServer(snapshot, (server) => {
      const { value: theirs, from } = server.settings.natsURL;
      if (receivesEvents(server)) return PASS;
      if (theirs === undefined) return unsure(server, { from });
      const addresses = theirs.split(",").map(reduce);
      if (addresses.includes(reduce(natsURL))) return PASS;
      if ([natsURL, theirs].some((url) => isIP(URL.parse(url)?.hostname ?? "")))
        return unknown("one side names NATS by its IP address");
      return {
        inferred: true,
        path: specPath("natsURL"),
        message: "The picker listens to another NATS than the workers publish to, so it gets no cache events",
        evidence: [
          `${server.name} has NATS_SERVER ${addresses.join(", ")}; spec.natsURL is ${reduce(natsURL)}`,
        ],
        fix: /[@,]/.test(theirs)
          ? [
              byHand("Set NATS_URL to the workers' server."),
              patchFromVariables(snapshot.epp, { spec: { natsURL: "$NATS_URL" } }),
            ]
          : [patch(snapshot.epp, { spec: { natsURL: withScheme(theirs) } })],
      };
    });
  },
};

function withScheme(url: string): string {
  return url.includes("://") ? url : `nats://${url}`;
}

/** `service.namespace:port`, however much of the cluster's domain was spelled out. */
export function serviceOf(url: string, namespace: string): string {
  const { hostname = "", port } = URL.parse(withScheme(url.trim())) ?? {};
  const host = hostname.toLowerCase().replace(/\.svc(\..*)?$/, "");
  return `${host.includes(".") ? host : `${host}.${namespace}`}:${port || 4222}`;
}
