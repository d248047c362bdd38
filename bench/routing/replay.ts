import { PrefixIndex } from "../../lib/picker/cache/prefix-index.ts";
import type { PoolConfig } from "../../lib/picker/config/pool-config.ts";
import { Dispatcher } from "../../lib/picker/pool/dispatcher.ts";
import { TrackedEndpoint } from "../../lib/picker/pool/endpoint.ts";
import type { InFlightRequest } from "../../lib/picker/pool/in-flight-request.ts";
import { resolveOptions } from "../../lib/picker/router/options.ts";
import type { Score } from "../../lib/picker/scheduler/plugin.ts";
import { Engine, type EngineModel, type Job } from "../../lib/simulation/simulator/engine.ts";
import { seeded } from "../../lib/simulation/simulator/text.ts";
import { DELAYS } from "./engine-model.ts";
import { COIN } from "./policies.ts";
import { type Result, resultOf } from "./results.ts";
import { Timeline } from "./timeline.ts";
import { type Arrival, tokensOf } from "./trace.ts";

export interface Setting {
  pods: number;
  model: EngineModel;
  /** 2 replays in half the recorded time. */
  speed: number;
  /** Without streaming, the picker sees nothing of a response until it ends. */
  streamed: boolean;
}

interface Pod {
  engine: Engine;
  submit(job: Job): void;
}

/** Runs the picker's own scheduler and index over simulated engines, in virtual time. */
export function replay(
  arrivals: readonly Arrival[],
  config: PoolConfig,
  setting: Setting,
): Result & { ejections: number } {
  const { model, speed, streamed } = setting;
  const random = seeded("ties");
  const coin: Score = (_, endpoints) => endpoints.map(random);
  const picker = resolveOptions({ config, blockSize: model.blockSize, scorers: { [COIN]: coin } });
  const index = new PrefixIndex(picker.index);
  const time = new Timeline();
  const endpoints = Array.from(
    { length: setting.pods },
    (_, pod) => new TrackedEndpoint({ address: `127.0.0.1:${pod + 1}` }),
  );
  let ejections = 0;
  const dispatcher = new Dispatcher({
    profiles: picker.routing.profiles,
    index,
    requiresStages: false,
    visibleAfterMs: 2 * DELAYS.scrapePeriod,
    onEjected: () => ejections++,
    onReinstated() {},
  });
  index.setEndpoints(endpoints);
  dispatcher.setEndpoints(endpoints);

  function startPod(endpoint: TrackedEndpoint): Pod {
    if (picker.events) index.apply(endpoint, [{ type: "started" }], 0);
    const engine = new Engine(
      model,
      picker.events && ((events) => time.after(DELAYS.event, () => index.apply(endpoint, events, time.now))),
    );
    let isBusy = false;
    function step(): void {
      const batch = engine.step();
      isBusy = batch !== undefined;
      if (batch) time.after(batch.durationMs, () => [batch.finish(), step()]);
    }
    return {
      engine,
      submit(job) {
        engine.submit(job);
        if (!isBusy) step();
      },
    };
  }
  const pods = new Map(endpoints.map((endpoint) => [endpoint, startPod(endpoint)]));

  function scrape(): void {
    const loads = [...pods].map(([endpoint, { engine }]) => ({
      endpoint,
      load: { ...engine.load, ...engine.totals },
    }));
    time.after(DELAYS.scrape, () => {
      for (const { endpoint, load } of loads)
        dispatcher.observe(endpoint, { ...load, cacheTokens: model.cacheTokens }, time.now);
      dispatcher.review(time.now);
    });
    time.after(DELAYS.scrapePeriod, scrape);
  }
  scrape();
  time.runUntil(DELAYS.scrapePeriod);

  const waits: number[] = [];
  function send(arrival: Arrival, serial: number): void {
    const at = time.now;
    const prompt = tokensOf(arrival, serial).subarray(0, model.cacheTokens / 2);
    const reply = new Uint32Array(Math.min(Math.max(1, arrival.output_length), model.cacheTokens / 2)).fill(
      serial + 1,
    );
    const prefix = index.lookup({ at, model: "", cacheSalt: "", parts: [], tokens: prompt });
    const request = {
      at,
      model: "",
      headers: {},
      priority: 0,
      hasMedia: false,
      isStreamed: streamed,
      prefix,
    };
    const inFlight = dispatcher.dispatch(request, endpoints) as InFlightRequest;
    pods.get(inFlight.scheduled.destination.winner)?.submit({
      prompt,
      reply,
      onToken(token) {
        if (token === 0) waits.push(time.now - at);
        if (token === 0 && streamed) time.after(DELAYS.response, () => inFlight.firstByte(time.now));
        if (token === reply.length - 1) time.after(DELAYS.response, () => inFlight.finish({}, time.now));
      },
    });
  }

  const [start, first] = [time.now, arrivals[0]?.timestamp ?? 0];
  for (const [serial, arrival] of arrivals.entries()) {
    time.runUntil(start + (arrival.timestamp - first) / speed);
    send(arrival, serial);
  }
  while (waits.length < arrivals.length) time.runUntil(time.now + 1000);

  const engines = Array.from(pods.values(), ({ engine }) => engine);
  return { ...resultOf(waits, engines), ejections };
}
