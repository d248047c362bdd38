import type { EndpointReport, PickerReport } from "../../../../picker/report/report.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, PASS, SKIP, specPath, type Verdict } from "../../check.ts";
import { byHand, editByHand } from "../../shell.ts";
import { dialledPorts } from "../engine/events.ts";
import { eventPlugin, parametersOf } from "../engine/plugins.ts";
import { type Server, serversOf } from "../engine/servers.ts";
import { counter, firstFew, logsOf, lookupsOf, MIN_REQUESTS, noEvidence } from "../signals.ts";

/** Errors of the connection itself, as opposed to events that came and were dropped. */
const CONNECTION_ERRORS = [
  "unreachable",
  "disconnected",
  "silent",
  "not-zmq",
  "wrong-socket",
  "cannot-listen",
  "bad-url",
  "unauthorized",
];

export const eventsArrive: Check = {
  code: "EPP802",
  severity: "warning",
  claim: "Cache events reach the picker",
  explanation:
    "The model servers may be set up to publish, and the events still not arrive: a closed port, a NetworkPolicy, the wrong NATS or subject. This picker reports each link, and a pod that has served requests without a single event is silent. For F5's, it is inferred from a prefix index that stays empty while prompts are looked up. Where it cannot be told whether a server publishes at all, it is only noted.",
  causedBy: [
    "EPP401",
    "EPP403",
    "EPP407",
    "EPP408",
    "EPP409",
    "EPP420",
    "EPP422",
    "EPP423",
    "EPP424",
    "EPP425",
    "EPP241",
  ],
  run(snapshot) {
    const servers = serversOf(snapshot);
    const isExpected = servers.length === 0 || !servers.every(publishesNoEvents);
    if (!isExpected || !parametersOf(eventPlugin(snapshot), snapshot)) return SKIP;
    const report = objectOf(snapshot.report);
    return report ? fromReport(report, snapshot) : fromF5(snapshot);
  },
};

function publishesNoEvents({ settings }: Server): boolean {
  if (!settings) return false;
  const { engine, events, role, prefixCaching } = settings;
  return (
    events.value?.state === "off" ||
    prefixCaching.value === false ||
    (engine === "dynamo" && role.value === "decode")
  );
}

function fromReport({ events, endpoints }: PickerReport, snapshot: PickerSnapshot): Verdict {
  if (events.state === "off" || endpoints.length === 0) return SKIP;
  if (events.transport === "nats" && events.trouble && CONNECTION_ERRORS.includes(events.trouble.reason)) {
    return {
      severity: "error",
      path: specPath("natsURL"),
      message: "The picker is not connected to NATS, so it gets no cache events",
      evidence: [events.trouble.message],
      causedBy: ["EPP423", "EPP241"],
      fix: editByHand(snapshot.epp, "correct spec.natsURL, or let the picker's pods reach that server:"),
    };
  }
  const quiet = new Set(
    serversOf(snapshot)
      .filter(publishesNoEvents)
      .flatMap((server) => server.endpoints),
  );
  const unheard = endpoints.flatMap((endpoint) => (quiet.has(endpoint) ? [] : (silenceOf(endpoint) ?? [])));
  if (unheard.length === 0) return PASS;
  const others = endpoints.some((endpoint) => endpoint.events.state === "receiving");
  const message = `No cache events come from ${unheard.length} of ${endpoints.length} pods, so the picker can only estimate what they hold`;
  const isIPv6 =
    events.transport === "zmq" && !others && endpoints.every(({ address }) => address.startsWith("["));
  return {
    ...fault(snapshot, others),
    ...(isIPv6 && needsRelay(snapshot)),
    message,
    evidence: firstFew(unheard),
  };
}

function needsRelay(snapshot: PickerSnapshot): Pick<Fault, "cause" | "fix"> {
  const [port] = dialledPorts(snapshot);
  const relay = `socat TCP6-LISTEN:${port},ipv6only=1,fork,reuseaddr TCP4:127.0.0.1:${port}`;
  return {
    cause: "The pods have IPv6 addresses, and vLLM and SGLang publish on IPv4 only",
    fix: [byHand(`publish on tcp://*:${port}, and add a container to the engine's pods that runs: ${relay}`)],
  };
}

function silenceOf({
  name,
  picks,
  events: { state, trouble, received },
}: EndpointReport): string | undefined {
  if (trouble) return CONNECTION_ERRORS.includes(trouble.reason) ? `${name}: ${trouble.message}` : undefined;
  const isSilent = state !== "off" && received === 0 && picks >= MIN_REQUESTS;
  return isSilent ? `${name} has had ${picks} requests, and has sent no event` : undefined;
}

function fromF5(snapshot: PickerSnapshot): Verdict {
  const { hit, miss } = lookupsOf(snapshot);
  const size = counter(snapshot, "f5_epp_prefix_index_size");
  const log = logsOf(snapshot);
  if (size || log.includes("first message received")) return PASS;
  const countsNone = /\breceived"?="?(\d+)(?![\s\S]*\breceived"?=)/.exec(log)?.[1] === "0";
  if (hit + miss < MIN_REQUESTS || (size === undefined && !countsNone)) return noEvidence(snapshot);
  return {
    ...fault(snapshot, false),
    inferred: true,
    message: "The picker seems to get no cache events, so it can only estimate what each pod holds",
    evidence: [
      `after ${hit + miss} lookups, ${size === 0 ? "f5_epp_prefix_index_size is 0" : "its log says received=0"}`,
    ],
  };
}

function fault(snapshot: PickerSnapshot, othersPublish: boolean): Pick<Fault, "severity" | "fix"> {
  const isDynamo = snapshot.spec.engine === "dynamo";
  const shouldPublish = serversOf(snapshot).some(
    ({ settings }) => settings?.events.value?.state === "listening",
  );
  const advice = isDynamo
    ? "check that the workers have --kv-events-config and DYN_EVENT_PLANE=nats, and that dynamo-wire's kv_events_topic matches their subject"
    : `check that the engine has --kv-events-config with the endpoint tcp://*:${dialledPorts(snapshot)[0]}, and that the picker's pods may reach that port`;
  return { severity: isDynamo || shouldPublish || othersPublish ? "warning" : "info", fix: [byHand(advice)] };
}
