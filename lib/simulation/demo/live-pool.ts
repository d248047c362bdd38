import { devNull } from "node:os";
import { messageOf } from "../../core/failure.ts";
import type { Logger } from "../../core/log.ts";
import { type SimulatedPod, startPod } from "../simulator/pod.ts";
import { seeded } from "../simulator/text.ts";
import { type DemoProxy, startDemoProxy } from "./demo-proxy.ts";
import { startHub } from "./hub.ts";
import { DEMO } from "./objects.ts";
import { conversationsFrom, converse } from "./traffic.ts";

const NEW_CONVERSATION_MS = 2000;
/** People give up on a slow service, which also bounds the work. */
const MAX_CONVERSATIONS_PER_POD = 12;
const LOG_LINES = 500;
const DRAIN_MS = 5000;

interface NamedPod extends SimulatedPod {
  name: string;
  eventsPort: number;
}

/** One run of the picker, from start to restart. */
export interface PickerRun extends DemoProxy {
  number: number;
  startedAt: Date;
  /** Each line starts with its time. */
  log: string[];
}

/** Simulated pods, the real picker and a stream of conversations, until it is stopped. */
export class LivePool {
  readonly pods: readonly NamedPod[];
  readonly hub = startHub();
  run: PickerRun;
  readonly #arrivals: Timer;
  #conversations = 0;

  static async start(size: number): Promise<LivePool> {
    const pods = Array.from({ length: size }, async (_, index) => {
      const name = `${DEMO.pool}-${index + 1}`;
      const pod = startPod({ name });
      return Object.assign(pod, { name, eventsPort: await pod.publish() });
    });
    return new LivePool(await Promise.all(pods));
  }

  private constructor(pods: readonly NamedPod[]) {
    this.pods = pods;
    this.run = this.#startPicker(1);
    const next = conversationsFrom(seeded("demo"));
    this.#arrivals = setInterval(() => {
      if (this.#conversations >= MAX_CONVERSATIONS_PER_POD * pods.length) return;
      this.#conversations++;
      converse(
        next(NEW_CONVERSATION_MS),
        () => this.run.url,
        () => {},
      )
        .catch((error) =>
          loggerFor(this.run.log).warn({ error: messageOf(error) }, "a simulated client gave up"),
        )
        .finally(() => this.#conversations--);
    }, NEW_CONVERSATION_MS / Math.min(pods.length, 12));
  }

  /** Nothing is cached on disk, so it asks the Hub again. */
  restartPicker(): void {
    void this.run.close(DRAIN_MS);
    this.run = this.#startPicker(this.run.number + 1);
  }

  busiestPod(): NamedPod {
    const [busiest] = this.run.picker.report().endpoints.sort((a, b) => b.share - a.share);
    return this.pods.find(({ name }) => name === busiest?.name) as NamedPod;
  }

  async stop(): Promise<void> {
    clearInterval(this.#arrivals);
    await this.run.close(0);
    await Promise.all([this.hub, ...this.pods].map((server) => server.stop()));
  }

  #startPicker(number: number): PickerRun {
    const log: string[] = [];
    const endpoints = this.pods.map(({ name, address, eventsPort }) => ({ name, address, eventsPort }));
    const proxy = startDemoProxy(endpoints, {
      tokenizerFor: () => ({ name: DEMO.tokenizer }),
      env: { HF_ENDPOINT: this.hub.url, HF_HOME: devNull, HF_TOKEN: "hf_demo" },
      refreshMs: 100,
      poolName: DEMO.pool,
      logger: loggerFor(log),
    });
    return { ...proxy, number, startedAt: new Date(), log };
  }
}

function loggerFor(log: string[]): Logger {
  const at = (level: string) => (fields: object, msg: string) => {
    log.push(`${new Date().toISOString()} ${JSON.stringify({ level, ...fields, msg })}`);
    if (log.length > LOG_LINES) log.shift();
  };
  return { debug: () => {}, info: at("info"), warn: at("warn"), error: at("error") };
}
