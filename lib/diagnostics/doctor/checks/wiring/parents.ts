import { keyOf } from "../../../../cluster/kube/objects.ts";
import { excerpt } from "../../../../core/words.ts";
import type { Gateway, HttpRoute } from "../../../snapshot/kinds.ts";
import type { Parent } from "../../../snapshot/snapshot.ts";
import { type Fault, type ServingCheck, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, editByHand, kubectl, on, setField, sh } from "../../shell.ts";
import { whenRouted } from "./gateways.ts";

const OWN_NAMESPACE = "a parentRef with no namespace means the route's own";

function attachmentFaults(
  route: HttpRoute,
  { ref, gateway, gatewayClass, elsewhere }: Parent,
): Fault | Fault[] {
  const here = { object: route, path: ["spec", "parentRefs", route.spec?.parentRefs?.indexOf(ref) ?? 0] };
  const name = keyOf({ namespace: ref.namespace ?? route.metadata.namespace, name: ref.name });
  const [meant, another] = elsewhere;
  if (meant && !another) {
    const isKnown = gateway.state === "missing";
    return {
      ...here,
      severity: isKnown ? "error" : "warning",
      message: `The route's Gateway ${isKnown ? "is" : "seems to be"} in another namespace, so nothing serves it`,
      evidence: [`the route names Gateway ${name}, and there is one of that name in ${meant}`],
      cause: OWN_NAMESPACE,
      fix: [setField(route, [...here.path, "namespace"], meant)],
    };
  }
  if (gateway.state === "missing") {
    const cause = ref.namespace ? undefined : OWN_NAMESPACE;
    const fix = [
      byHand("Name one of these in parentRefs, with its namespace:"),
      sh`${kubectl()} get gateways.gateway.networking.k8s.io -A`,
    ];
    return {
      ...here,
      message: "The route's Gateway does not exist, so nothing serves it",
      evidence: [`there is no Gateway ${name}`],
      cause,
      fix,
    };
  }
  if (gateway.state !== "found") return [];
  if (gatewayClass.state === "missing") {
    const evidence = [`there is no GatewayClass ${gateway.object.spec?.gatewayClassName}`];
    const fix = [
      byHand("Install that gateway's controller, or name one of these:"),
      sh`${kubectl()} get gatewayclasses`,
    ];
    return {
      object: gateway.object,
      path: specPath("gatewayClassName"),
      message: "The Gateway's class does not exist, so nothing runs it",
      evidence,
      fix,
    };
  }
  const refusal = listenerRefusal(route, gateway.object, ref);
  if (!refusal) return [];
  const fix = editByHand(
    gateway.object,
    "Correct the route's parentRef, or the Gateway's listeners and their allowedRoutes:",
  );
  return [{ ...here, message: `No listener of Gateway ${name} takes the route`, evidence: [refusal], fix }];
}

function listenerRefusal(
  route: HttpRoute,
  { spec, metadata }: Gateway,
  { sectionName, port }: Parent["ref"],
): string | undefined {
  if (!spec?.listeners) return undefined;
  const named = spec.listeners.filter(
    (each) => (sectionName ?? each.name) === each.name && (port ?? each.port) === each.port,
  );
  if (named.length === 0)
    return `it asks for listener ${[sectionName, port].filter(Boolean).join(" on port ")}, and there is only ${spec.listeners.map((each) => `${each.name} on ${each.port}`).join(", ")}`;
  const http = named.filter(({ protocol = "" }) => !["TCP", "TLS", "UDP"].includes(protocol));
  if (http.length === 0) return "none of them speaks HTTP or HTTPS";
  const isOpen = http.some(({ allowedRoutes }) => (allowedRoutes?.namespaces?.from ?? "Same") !== "Same");
  return isOpen || metadata.namespace === route.metadata.namespace
    ? undefined
    : `they allow only routes in namespace ${metadata.namespace}, and this one is in ${route.metadata.namespace}`;
}

export const routeAttached: ServingCheck = {
  code: "EPP204",
  severity: "error",
  claim: "Routes attach to a Gateway",
  explanation:
    "The route's parentRefs must name a Gateway that exists, of a class that exists, with an HTTP listener that allows routes from the route's namespace. By default a listener allows only its own.",
  run: whenRouted((hops) => {
    const faults = hops.flatMap(({ route, parents }): Fault | Fault[] => {
      if (route.spec?.parentRefs?.length) return parents.flatMap((parent) => attachmentFaults(route, parent));
      const fix = editByHand(route, "Name its Gateway in spec.parentRefs.");
      return {
        object: route,
        path: ["spec"],
        message: "The route names no Gateway, so nothing serves it",
        evidence: ["it has no parentRefs"],
        fix,
      };
    });
    const unread = hops
      .flatMap(({ parents }) => parents)
      .find(({ gatewayClass }) => gatewayClass.state === "unreadable");
    return faults.length === 0 && unread ? unknown(unread.gatewayClass) : faults;
  }),
};

export const gatewayAccepts: ServingCheck = {
  code: "EPP205",
  severity: "error",
  claim: "The gateway accepts the route",
  explanation:
    "The gateway's own controller has set Accepted or ResolvedRefs to False on the route, or Accepted or Programmed to False on the Gateway, and doctor found no cause of its own. InvalidKind usually means that the gateway's Inference Extension support is off.",
  causedBy: [
    "EPP102",
    "EPP106",
    "EPP111",
    "EPP122",
    "EPP202",
    "EPP203",
    "EPP204",
    "EPP210",
    "EPP211",
    "EPP230",
    "EPP262",
  ],
  run: whenRouted((hops, { source }) => {
    if (source === "files") return SKIP;
    const faults = hops.flatMap(({ route, attached, parents }): Fault | Fault[] => {
      const gateways = parents.flatMap(({ gateway }) => (gateway.state === "found" ? [gateway.object] : []));
      const verdicts = [
        ...(attached.status?.parents ?? []).map(({ conditions }) => ({ object: route, conditions })),
        ...gateways.map((object) => ({ object, conditions: object.status?.conditions })),
      ];
      for (const { object, conditions = [] } of verdicts) {
        const refusal = conditions.find(
          ({ type, status, observedGeneration = object.metadata.generation }) =>
            ["Accepted", "ResolvedRefs", "Programmed"].includes(type) &&
            status === "False" &&
            observedGeneration === object.metadata.generation,
        );
        if (!refusal) continue;
        const { type, reason, message = "" } = refusal;
        const advice =
          reason === "InvalidKind"
            ? "Turn on the gateway's support for the Inference Extension."
            : "Act on the gateway's message.";
        return {
          object,
          // Such a Gateway still serves inside the cluster.
          severity: reason === "AddressNotAssigned" ? "warning" : "error",
          message: object === route ? "The gateway refuses the route" : "The Gateway is not ready",
          evidence: [`${type} is False: ${reason}: ${excerpt(message)}`],
          fix: [byHand(advice), on(object, "describe")],
        };
      }
      return [];
    });
    const isUnanswered = hops.some(({ attached }) => !attached.status?.parents?.length);
    return faults.length === 0 && isUnanswered
      ? unknown("no gateway has written the route's status")
      : faults;
  }),
};
