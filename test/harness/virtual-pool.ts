// The picker's dispatcher before pods that answer in 6 s, in virtual time. A pod's `fault` may change at any time.

import { PrefixIndex } from "../../lib/picker/cache/prefix-index.ts";
import { Dispatcher } from "../../lib/picker/pool/dispatcher.ts";
import { estimateUnaccounted, TrackedEndpoint } from "../../lib/picker/pool/endpoint.ts";
import { resolveOptions } from "../../lib/picker/router/options.ts";
import { Timeline } from "../../lib/simulation/replay/timeline.ts";
import { seeded } from "../../lib/simulation/simulator/text.ts";

const ANSWER_MS = 6000;
const CLIENT_TIMEOUT_MS = 20_000;

/** How each fault shows at the gateway, and after how long. */
export const FAULTS = {
  500: { outcome: { status: 500 }, ms: 2 },
  404: { outcome: { status: 404 }, ms: 2 },
  refused: { outcome: { status: 503 }, ms: 1 },
  "stream error": { outcome: { status: 200, streamError: true }, ms: 150, begins: true },
  reset: { outcome: { status: 200, cancelled: true }, ms: 150, begins: true },
  hang: { outcome: { cancelled: true }, ms: CLIENT_TIMEOUT_MS },
  asleep: { outcome: { cancelled: true }, ms: CLIENT_TIMEOUT_MS },
};

const MORE_FAULTS = { 400: { outcome: { status: 400 }, ms: 2 } };

/** `responses` is `streamed`, `whole` or `unseen`. `roles` makes the pool disaggregated. */
export function virtualPool({ size = 8, responses = "streamed", config, roles, engine } = {}) {
  const setup = resolveOptions({ config, engine, mode: roles ? "disaggregated" : "aggregated" });
  const time = new Timeline();
  const random = seeded("pool");
  const index = new PrefixIndex(setup.index);
  const ejections = [];
  const dispatcher = new Dispatcher({
    profiles: setup.routing.profiles,
    index,
    requiresStages: engine === "sglang",
    visibleAfterMs: 100,
    onEjected: (endpoint, reason) => ejections.push({ pod: endpoints.indexOf(endpoint), reason }),
    onReinstated() {},
  });
  const pods = Array.from({ length: size }, (_, pod) => ({
    endpoint: new TrackedEndpoint({
      address: `127.0.0.1:${pod + 1}`,
      labels: roles && { "llm-d.ai/role": roles[pod] },
    }),
    fault: undefined,
    silent: false,
    running: 0,
    tokens: 0,
  }));
  const endpoints = pods.map(({ endpoint }) => endpoint);
  const podOf = (endpoint) => pods[endpoints.indexOf(endpoint)];
  index.setEndpoints(endpoints);
  dispatcher.setEndpoints(endpoints);

  function scrape() {
    for (const pod of pods) {
      const { endpoint, running, fault } = pod;
      pod.tokens += running;
      const load = { model: "m", waiting: 0, running, kvUsage: running / 200, generatedTokens: pod.tokens };
      if (pod.silent) endpoint.markStale(time.now);
      else dispatcher.observe(endpoint, { ...load, asleep: fault === "asleep" }, time.now);
    }
    dispatcher.review(time.now);
    estimateUnaccounted(endpoints, time.now);
    time.after(50, scrape);
  }
  scrape();

  let serial = 0;
  /** `fault` is the request's own, which follows it to any pod. For `unseenMs` the pod's metrics do not show it. */
  function send({ prompt = `${++serial} `.repeat(200), fault: own, hasMedia = false, unseenMs = 0 } = {}) {
    const at = time.now;
    const isStreamed = responses !== "whole";
    const prefix = index.lookup({ at, model: "m", cacheSalt: "", parts: [prompt] });
    const request = { at, model: "m", headers: {}, priority: 0, hasMedia, isStreamed, prefix };
    const route = { model: "m", path: "/" };
    const inFlight = dispatcher.dispatch({ ...request, route, bodyHash: Bun.hash.wyhash(prompt) }, endpoints);
    const pod = podOf(inFlight.scheduled.destination.winner);
    const prefill = podOf(inFlight.scheduled.stages.prefill?.winner);
    const fault = { ...FAULTS, ...MORE_FAULTS }[own ?? prefill?.fault ?? pod.fault];
    const { outcome = { status: 200 }, ms = ANSWER_MS * (0.9 + random() / 5), begins = !fault } = fault ?? {};
    if (begins && unseenMs) time.after(unseenMs, () => pod.running++);
    else if (begins) pod.running++;
    if (begins && prefill) prefill.tokens++;
    if (begins && responses === "streamed")
      time.after(unseenMs + 40 + 40 * random(), () => inFlight.firstByte(time.now));
    if (responses === "unseen") inFlight.finish({ unobserved: true }, at);
    time.after(unseenMs + ms, () => {
      if (begins) pod.running--;
      if (responses !== "unseen") inFlight.finish(outcome, time.now);
    });
    return { pod: pods.indexOf(pod), prefill: pods.indexOf(prefill), failed: Boolean(fault), inFlight };
  }

  const wait = (ms) => time.runUntil(time.now + ms);
  /** 30 requests a second. */
  const run = (count, make = () => ({})) =>
    Array.from({ length: count }, (_, number) => {
      wait(1000 / 30);
      return send(make(number));
    });
  return { pods, endpoints, ejections, send, run, wait };
}
