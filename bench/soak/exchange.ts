import { workerIdOf } from "../../lib/picker/engines/worker-id.ts";
import { harness } from "../cluster.ts";
import type { Chat } from "./conversations.ts";
import type { Worker, Workers } from "./workers.ts";

/** How long the news of a deleted pod may take. */
const GRACE_MS = 2000;
const CHUNKS = [
  ...Array.from({ length: 10 }, (_, i) => `data: {"choices":[{"delta":{"content":"word ${i}"}}]}\n\n`),
  'data: {"choices":[],"usage":{"prompt_tokens":1,"completion_tokens":10}}\n\ndata: [DONE]\n\n',
];

type Phase = "requestBody" | "responseBody";
type Reply = Partial<
  Record<
    Phase,
    { response: { bodyMutation: { streamedResponse: { body?: Buffer; endOfStream?: boolean } } } }
  >
>;

export interface Call {
  send(...messages: object[]): void;
  next(): Promise<Reply>;
  halfClose(): void;
  cancel(): void;
}

export const grpc = await harness<{
  extProcClient(address: string): { open(): Call };
  requestHeaders(headers: object): object;
  requestBody(body: string, endOfStream?: boolean): object;
  responseHeaders(): object;
  responseBody(body: string, endOfStream?: boolean): object;
  headersSetBy(reply: Reply): Record<string, string>;
}>("grpc");

export type Cancel = "mid-request" | "before-pick" | "mid-response";

async function echoOf(call: Call, phase: Phase): Promise<string> {
  const chunks: Buffer[] = [];
  for (;;) {
    const echo = (await call.next())?.[phase]?.response.bodyMutation.streamedResponse;
    if (!echo) throw new Error(`no ${phase} came back`);
    if (echo.body) chunks.push(echo.body);
    if (echo.endOfStream) return Buffer.concat(chunks).toString();
  }
}

/** One request as a gateway would play it. It throws on a wrong answer. */
export async function exchange(
  call: Call,
  chat: Chat,
  workers: Workers,
  cancel: Cancel | undefined,
  onRouted: (worker: Worker) => Promise<void>,
): Promise<void> {
  const sentAt = performance.now();
  const body = JSON.stringify(chat);
  const headers = grpc.requestHeaders({ "content-type": "application/json" });
  call.send(headers, grpc.requestBody(body, cancel !== "mid-request"));
  if (cancel && cancel !== "mid-response") {
    await Bun.sleep(1);
    call.cancel();
    return;
  }

  const set = grpc.headersSetBy(await call.next());
  const worker = workers.at(set["x-gateway-destination-endpoint"]?.replace(/:8000$/, "") ?? "");
  if (!worker || worker.goneAt + GRACE_MS < sentAt) throw new Error("not a current endpoint");
  const id = workerIdOf(worker.name);
  if (set["x-dynamo-worker-instance-id"] !== id) throw new Error("another worker's id");
  const forwarded = await echoOf(call, "requestBody");
  const field = `"nvext":{"decode_worker_id":${id}}`;
  if (
    ![`,${field}`, `${field},`].some(
      (added) => forwarded.includes(added) && forwarded.replace(added, "") === body,
    )
  ) {
    throw new Error("the request was changed");
  }

  await onRouted(worker);
  call.send(grpc.responseHeaders());
  await call.next();
  for (const [i, chunk] of CHUNKS.entries()) {
    await Bun.sleep(30);
    if (cancel && i === 3) {
      call.cancel();
      return;
    }
    call.send(grpc.responseBody(chunk, i === CHUNKS.length - 1));
  }
  if ((await echoOf(call, "responseBody")) !== CHUNKS.join("")) throw new Error("the response was changed");
  call.halfClose();
  await call.next();
}
