import { expect, test } from "bun:test";
import { cases } from "../../../../../test/harness/cases.ts";
import { Scene } from "../../../../../test/harness/scene.ts";
import { f5Metrics, failScrapes, silenceEvents } from "../../../../../test/harness/scene-engines.ts";
import { diagnose } from "../../diagnose.ts";
import { LIVE_CHECKS } from "./checks.ts";

const F5 = { vendor: "f5" };
const firstPod =
  (fields) =>
  ({ report }) =>
    Object.assign(report.endpoints[0], fields);
const counting = (counts) => (scene) => Object.assign(scene, { pickerMetrics: f5Metrics(counts) });
const eventTrouble =
  (reason) =>
  ({ report }) =>
    Object.assign(report.endpoints[0].events, { trouble: { reason, message: `seen: ${reason}` } });
const responding =
  (fields) =>
  ({ report }) =>
    Object.assign(report.endpoints[0].responses, fields);
const slowBy =
  (slowness) =>
  ({ report }) =>
    Object.assign(report.endpoints[0].speed, { slowness });
const auditTrouble =
  (reason) =>
  ({ report }) =>
    Object.assign(report.endpoints[0].audit, { trouble: { reason, message: "seen" } });
const timeout = { reason: "timeout", message: "no answer in time" };

cases(LIVE_CHECKS, [
  [
    "EPP801",
    "one pod has gone quiet",
    {
      healthy: firstPod({ scrape: { ageMs: 70, trouble: timeout } }),
      broken: firstPod({ scrape: { ageMs: 45_000, trouble: timeout } }),
      says: ["1 of 2 pods", "45s ago: no answer in time", "/pods/llama-0:8000/proxy/metrics"],
    },
  ],
  [
    "EPP801",
    "no pod was ever read",
    { healthy: firstPod({ scrape: {} }), broken: failScrapes, severity: "error" },
  ],
  [
    "EPP801",
    "F5's picker, seen from outside",
    { given: F5, broken: failScrapes, severity: "error", says: "refused the connection" },
  ],
  [
    "EPP802",
    "pods with IPv6 addresses",
    {
      broken(scene) {
        silenceEvents(scene);
        for (const [index, endpoint] of scene.report.endpoints.entries())
          endpoint.address = `[fd00::${index}]:8000`;
      },
      says: ["publish on IPv4 only", "socat TCP6-LISTEN:20080"],
    },
  ],
  ["EPP802", "the port is closed", { broken: silenceEvents, says: "nothing listens on port 20080" }],
  [
    "EPP802",
    "a busy pod says nothing",
    {
      healthy: firstPod({ picks: 0, events: { state: "connected", received: 0, dropped: {} } }),
      broken: firstPod({ picks: 500 }),
      says: "500 requests, and has sent no event",
    },
  ],
  [
    "EPP802",
    "NATS is out of reach",
    {
      given: { engine: "dynamo" },
      broken: ({ report }) =>
        Object.assign(report.events, { trouble: { reason: "unreachable", message: "cannot reach NATS" } }),
      severity: "error",
    },
  ],
  [
    "EPP802",
    "F5's index stays empty",
    {
      given: F5,
      healthy: counting({ miss: 3, indexed: 0 }),
      broken: counting({ miss: 500, indexed: 0 }),
      says: "f5_epp_prefix_index_size is 0",
    },
  ],
  ["EPP802", "a pod that has fallen silent", { broken: eventTrouble("silent"), says: "1 of 2 pods" }],
  [
    "EPP803",
    "events never match a prompt",
    { healthy: eventTrouble("lost"), broken: eventTrouble("unconfirmed"), says: "tokenize differently" },
  ],
  ["EPP803", "events are garbled", { broken: eventTrouble("malformed") }],
  [
    "EPP804",
    "no hits",
    { broken: ({ report }) => Object.assign(report.prefix, { cachedTokens: 0 }), says: "0 of 500000" },
  ],
  [
    "EPP804",
    "no hits in F5's index",
    { given: F5, healthy: counting({ hit: 50, miss: 450 }), broken: counting({ miss: 500 }) },
  ],
  [
    "EPP805",
    "a queue at one pod",
    { healthy: firstPod({ waiting: 3 }), broken: firstPod({ waiting: 30, share: 0.97 }), says: "97%" },
  ],
  [
    "EPP805",
    "a queue at one pod, under the default scorer",
    {
      healthy: ({ report }) => Object.assign(report.scorers[0], { name: "first-token-scorer" }),
      broken: firstPod({ waiting: 30 }),
      says: "lower recomputeCost",
    },
  ],
  ["EPP805", "a favourite without a queue", { broken: firstPod({ share: 0.97 }), severity: "info" }],
  [
    "EPP807",
    "an ejected pod",
    {
      broken: firstPod({
        ejection: { reason: "server-error", message: "it answers with a 5xx", ageMs: 40_000 },
      }),
      says: ["llama-0 is failing requests", "ejected 40s ago", "crashed", "logs llama-0"],
    },
  ],
  [
    "EPP807",
    "a sleeping pod",
    {
      broken: firstPod({ ejection: { reason: "asleep", message: "asleep", ageMs: 1 } }),
      severity: "warning",
      says: "/wake_up",
    },
  ],
  [
    "EPP807",
    "every pod fails, so none is ejected",
    {
      healthy: responding({ errorRate: 0.05 }),
      broken: ({ report }) => {
        for (const { responses } of report.endpoints)
          Object.assign(responses, { errorRate: 1, errors: { unavailable: 90 } });
      },
      says: ["Every pod", "100%", "all pods share"],
    },
  ],
  [
    "EPP807",
    "one pod refuses what its peers take",
    {
      healthy: responding({ rejectionRate: 0.3 }),
      broken: responding({ rejectionRate: 0.9 }),
      severity: "warning",
      says: "other flags",
    },
  ],
  [
    "EPP807",
    "one pod lacks a model",
    { broken: firstPod({ missingModels: ["sql"] }), severity: "warning", says: "404 for sql" },
  ],
  [
    "EPP808",
    "a slow pod whose times the routing has evened out",
    { healthy: slowBy(1.3), broken: slowBy(2.96), says: ["llama-0 takes 3.0 times as long", "throttled"] },
  ],
  [
    "EPP808",
    "slow tokens beside other senders' requests",
    {
      healthy: responding({ interTokenMs: 60, ttftMs: 3000 }),
      broken: firstPod({ running: 50 }),
      says: ["60 ms between tokens, and its peers 20 ms", "48 requests that did not come through"],
    },
  ],
  [
    "EPP808",
    "slow tokens from a full cache",
    {
      healthy(scene) {
        firstPod({ kvUsage: 0.95 })(scene);
        responding({ interTokenMs: 35 })(scene);
      },
      broken: responding({ interTokenMs: 60 }),
      says: ["60 ms between tokens, and its peers 20 ms", "95% full"],
    },
  ],
  [
    "EPP808",
    "late first tokens from a full cache",
    { healthy: firstPod({ kvUsage: 0.95 }), broken: responding({ ttftMs: 3000 }), says: "95% full" },
  ],
  ["EPP809", "other token counts", { broken: auditTrouble("prompt-tokens"), says: "chat template" }],
  ["EPP809", "fewer hits", { broken: auditTrouble("fewer-hits"), says: "prefix caching is off" }],
  ["EPP809", "more hits", { broken: auditTrouble("more-hits"), says: "start of the prompt" }],
  [
    "EPP806",
    "shedding now",
    {
      healthy: ({ report }) => Object.assign(report, { saturation: 1.2 }),
      broken: ({ report }) => Object.assign(report.requests, { shed: 250 }),
      says: ["250 of 1250", "scale deployment.apps/llama"],
    },
  ],
  [
    "EPP806",
    "shedding earlier",
    { broken: ({ report }) => Object.assign(report.requests, { shed: 2 }), severity: "info" },
  ],
  [
    "EPP806",
    "full caches under F5's picker",
    {
      given: F5,
      broken: (scene) =>
        Object.assign(scene, { serverMetrics: scene.serverMetrics.replace("0.25", "0.995") }),
    },
  ],
]);

test("without the proxy, nothing live counts as passed", () => {
  const scene = new Scene();
  scene.forbid("proxy");
  const { notChecked, findings } = diagnose(scene.gather());
  expect(findings.map(({ code }) => code)).toEqual(["EPP290"]);
  expect(notChecked.map(({ code }) => code)).toEqual(
    expect.arrayContaining(LIVE_CHECKS.map(({ code }) => code)),
  );
});
