// Model servers that stream at a steady pace and compute nothing, in a process of their own. It stops when stdin closes.
import { vllmPage } from "../vllm-page.ts";

const event = (fields: object): Buffer =>
  Buffer.from(
    `data: ${JSON.stringify({ id: "chatcmpl-1", object: "chat.completion.chunk", created: 1, model: "bench", ...fields })}\n\n`,
  );
const TOKEN = event({
  choices: [{ index: 0, delta: { content: " word" }, logprobs: null, finish_reason: null }],
});
const END = Buffer.from("data: [DONE]\n\n");

export interface Pace {
  chunks: number;
  gapMs: number;
  /** Each chunk holds this many events. */
  events?: number;
}

let pace: Pace = { chunks: 1, gapMs: 1 };
let chunk: Buffer = TOKEN;
let open = 0;

async function chat(request: Request): Promise<Response> {
  await request.bytes();
  const [{ chunks, gapMs }, bytes] = [pace, chunk];
  async function pull(client: ReadableStreamDirectController): Promise<void> {
    open++;
    for (let sent = 0; sent < chunks && (await client.write(bytes)); sent++) await Bun.sleep(gapMs);
    open--;
    void client.write(END);
    client.close();
  }
  return new Response(new ReadableStream({ type: "direct", pull }), {
    headers: { "content-type": "text/event-stream" },
  });
}

for (const address of process.argv.slice(2)) {
  const [hostname, port] = address.split(":");
  Bun.serve({
    hostname,
    port,
    idleTimeout: 0,
    routes: {
      "/v1/chat/completions": chat,
      "/v1/models": Response.json({
        object: "list",
        data: [{ id: "bench", object: "model", owned_by: "vllm" }],
      }),
      "/metrics": new Response(vllmPage(0)),
      "/health": new Response(""),
      "/version": Response.json({ version: "0.0.0" }),
      "/open": () => Response.json(open),
      async "/pace"(request) {
        pace = (await request.json()) as Pace;
        chunk = Buffer.concat(Array(pace.events ?? 1).fill(TOKEN));
        return new Response();
      },
    },
    fetch: () => new Response(null, { status: 404 }),
  });
}
console.log("listening");
await Bun.stdin.text();
process.exit(0);
