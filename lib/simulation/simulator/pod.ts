import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { EngineName } from "../../cluster/api/choices.ts";
import { joinAddress } from "../../core/address.ts";
import type { CacheEvent } from "../../picker/cache/events.ts";
import { Engine, type EngineModel, type Job, jobOf, lengthOf, SMALL_MODEL } from "./engine.ts";
import { metricsPage } from "./metrics.ts";
import { Publisher } from "./publisher.ts";
import { seeded, words } from "./text.ts";
import { idsOf, renderChat } from "./tokenizer.ts";

export const SIMULATED_MODEL = "simulated";
/** Names the pod that answered, which a real engine's reply does not. */
export const POD_HEADER = "x-simulated-pod";

const STALLED_POLL_MS = 50;

interface PodOptions {
  name: string;
  host?: string;
  port?: number;
  model?: Partial<EngineModel>;
  /** Whose metric names it uses. Defaults to vLLM's. */
  engine?: EngineName;
  /** Its names, of which its metrics give the first. Given these, it answers 404 for any other. */
  servedModels?: readonly string[];
  onEvents?(events: CacheEvent[]): void;
}

/** Injectable faults. Each may be changed while the pod runs. */
export interface Faults {
  /** Steps take this many times longer. */
  slowdown: number;
  metricsDelayMs: number;
  /** Events are numbered, but neither sent nor kept for replay. */
  dropEvents: boolean;
  /** Every chat is answered at once with this status, so the pod looks idle. */
  status: number | undefined;
  /** After its first token, a reply ends in an error event or in a broken connection. */
  midStream: "error" | "reset" | undefined;
  /** It takes requests, and its engine makes no step. */
  hung: boolean;
  /** Like `hung`, and its metrics report that it sleeps. */
  asleep: boolean;
  /** Words to prepend to a chat, as a template unknown to the picker would. */
  hiddenPreamble: ((messages: readonly { content: string }[]) => string | undefined) | undefined;
}

export interface SimulatedPod {
  address: string;
  engine: Engine;
  faults: Faults;
  /** Starts publishing cache events over ZeroMQ, with replay on the next port. Resolves to the port. */
  publish(port?: number): Promise<number>;
  stop(): Promise<void>;
}

const chatRequest = z.object({
  model: z.string().optional(),
  messages: z.array(z.object({ role: z.string(), content: z.string() })).min(1),
  max_tokens: z
    .int()
    .min(1)
    .max(2 ** 20)
    .default(16),
  stream: z.boolean().default(false),
});

/** A model server with chat and metrics routes, running an Engine in real time. */
export function startPod(options: PodOptions): SimulatedPod {
  const {
    name,
    host = "127.0.0.1",
    port = 0,
    model,
    engine: flavor = "vllm",
    onEvents,
    servedModels,
  } = options;
  const names = servedModels ?? [SIMULATED_MODEL];
  let publisher: Publisher | undefined;
  const engine = new Engine({ ...SMALL_MODEL, ...model }, (events) => {
    if (pod.faults.dropEvents) return publisher?.skip();
    publisher?.send(events);
    onEvents?.(events);
  });
  const headers = { [POD_HEADER]: name };
  let timer: Timer | undefined;

  function runSteps(): void {
    if (pod.faults.hung || pod.faults.asleep) {
      timer = setTimeout(runSteps, STALLED_POLL_MS);
      return;
    }
    const step = engine.step();
    timer =
      step &&
      setTimeout(() => {
        step.finish(performance.now());
        runSteps();
      }, step.durationMs * pod.faults.slowdown);
  }

  function run(job: Job, signal: AbortSignal): void {
    signal.addEventListener("abort", () => engine.remove(job));
    if (!signal.aborted) engine.submit(job, performance.now());
    if (!timer) runSteps();
  }

  async function chat(request: Request): Promise<Response> {
    const refuse = (message: string, status = 400): Response =>
      Response.json({ error: { message, code: status } }, { status, headers });
    const parsed = chatRequest.safeParse(await request.json().catch(() => undefined));
    if (!parsed.success) return refuse("expected messages, each with a role and text content");
    const { model: asked, messages, max_tokens, stream } = parsed.data;
    const { status, midStream, hiddenPreamble } = pod.faults;
    if (status) return refuse("a simulated fault", status);
    if (servedModels && asked && !servedModels.includes(asked)) return refuse("no such model", 404);
    const rendered = [...(hiddenPreamble?.(messages)?.split(" ") ?? []), ...renderChat(messages)];
    const replyWords = words(seeded(rendered.join(" ")), max_tokens);
    const [prompt, reply] = [idsOf(rendered), idsOf(replyWords)];
    const work = jobOf(prompt, reply, engine.model.blockSize);
    if (lengthOf(work) > engine.model.cacheTokens)
      return refuse("the prompt and max_tokens exceed the context");

    const usage = (cached: number): object => ({
      prompt_tokens: prompt.length,
      completion_tokens: reply.length,
      total_tokens: lengthOf(work),
      prompt_tokens_details: { cached_tokens: cached },
    });
    const isLast = (index: number): boolean => index === reply.length - 1;

    if (!stream) {
      const { promise, resolve } = Promise.withResolvers<number>();
      run({ ...work, onToken: (index, cached) => isLast(index) && resolve(cached) }, request.signal);
      const choices = [
        { index: 0, message: { role: "assistant", content: replyWords.join(" ") }, finish_reason: "length" },
      ];
      return Response.json(
        { object: "chat.completion", model: SIMULATED_MODEL, choices, usage: usage(await promise) },
        { headers },
      );
    }

    const events = new ReadableStream<string>({
      start(controller) {
        const send = (fields: object): void =>
          controller.enqueue(
            `data: ${JSON.stringify({ object: "chat.completion.chunk", model: SIMULATED_MODEL, ...fields })}\n\n`,
          );
        const onToken: Job["onToken"] = (index, cached) => {
          if (midStream && index > 0) {
            engine.remove(job);
            if (midStream === "reset") return controller.error();
            controller.enqueue(
              'data: {"error": {"message": "a simulated fault", "code": 500}}\n\ndata: [DONE]\n\n',
            );
            return controller.close();
          }
          send({
            choices: [
              {
                index: 0,
                delta: { content: `${replyWords[index]} ` },
                finish_reason: isLast(index) ? "length" : null,
              },
            ],
          });
          if (!isLast(index)) return;
          send({ choices: [], usage: usage(cached) });
          controller.enqueue("data: [DONE]\n\n");
          controller.close();
        };
        const job = { ...work, onToken };
        run(job, request.signal);
      },
    });
    return new Response(events, { headers: { ...headers, "content-type": "text/event-stream" } });
  }

  const server = Bun.serve({
    hostname: host,
    port,
    // A queued request is silent for as long as the queue takes.
    idleTimeout: 0,
    routes: {
      "/v1/chat/completions": { POST: chat },
      "/v1/models": () =>
        Response.json({ object: "list", data: names.map((id) => ({ id, object: "model" })) }, { headers }),
      "/health": () => new Response(null, { headers }),
      "/metrics": async () => {
        if (pod.faults.metricsDelayMs > 0) await sleep(pod.faults.metricsDelayMs, undefined, { ref: false });
        return new Response(metricsPage(flavor, engine, names[0] as string, name, pod.faults.asleep));
      },
    },
    fetch: () => Response.json({ detail: "Not Found" }, { status: 404, headers }),
  });

  const pod: SimulatedPod = {
    address: joinAddress(host, server.port as number),
    engine,
    faults: {
      slowdown: 1,
      metricsDelayMs: 0,
      dropEvents: false,
      status: undefined,
      midStream: undefined,
      hung: false,
      asleep: false,
      hiddenPreamble: undefined,
    },
    publish(eventsPort = 0) {
      publisher?.close();
      publisher = new Publisher();
      return publisher.listen(host, eventsPort);
    },
    async stop() {
      clearTimeout(timer);
      publisher?.close();
      await server.stop(true);
    },
  };
  return pod;
}
