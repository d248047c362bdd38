// A proxy in front of model servers: bun examples/proxy.ts PORT IP:PORT...
import { createPicker, type Score } from "kubectl-epp";

const named: Score = ({ headers }, pods) =>
  headers["x-prefer"] ? pods.map((pod) => +(pod.address === headers["x-prefer"])) : { abstained: "no_wish" };
const picker = createPicker({ endpoints: Bun.argv.slice(3), scorers: { named } });

async function route(request: Request): Promise<Response> {
  const { url, method, signal } = request;
  const { pathname, search } = new URL(url);
  const sent = { headers: Object.fromEntries(request.headers), body: await request.bytes(), signal };
  const pick = await picker.pick({
    ...sent,
    headers: { ...sent.headers, ":method": method, ":path": pathname },
  });
  if (!pick.ok) return new Response(pick.message, { status: pick.status });
  const [headers, body] = [{ ...sent.headers, ...pick.headers }, pick.body ?? sent.body];
  const init = { method, headers, body, signal, decompress: false, redirect: "manual" as const };
  const reply = await fetch(`http://${pick.address}${pathname}${search}`, init).catch(() => undefined);
  const { status, body: stream } = reply ?? new Response("the model server did not answer", { status: 502 });
  const relay = new TransformStream({
    transform(chunk, out) {
      if (reply?.headers.get("content-type")?.startsWith("text/event-stream")) pick.firstByte();
      out.enqueue(chunk);
    },
  });
  const ended = (stream ?? new Blob().stream()).pipeTo(relay.writable, { signal });
  const end = (broke: boolean): void =>
    pick.done(signal.aborted ? { cancelled: true } : { status, streamError: broke });
  ended.then(
    () => end(false),
    () => end(true),
  );
  const replied = { ...reply?.headers.toJSON(), ...pick.responseHeaders };
  return new Response(relay.readable, { status, headers: replied });
}

console.log(Bun.serve({ hostname: "127.0.0.1", port: Bun.argv[2], idleTimeout: 0, fetch: route }).url.origin);
