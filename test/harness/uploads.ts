// Sends bodies to a picker in pieces, as Envoy does, and reads the echo.
import { once } from "node:events";
import { connect } from "node:http2";
import { Deframer, frame } from "../../lib/picker/server/extproc/framing.ts";
import { PROCESS_METHOD } from "../../lib/picker/server/extproc/messages.ts";
import { decodeReply, encodeRequest, requestBody, requestHeaders } from "./grpc.ts";

const PIECE = 2 ** 18;

export function imageBody(bytes) {
  const url = `data:image/png;base64,${"iVBO".repeat(bytes / 4)}`;
  const content = [{ type: "image_url", image_url: { url } }];
  return Buffer.from(JSON.stringify({ model: "m", messages: [{ role: "user", content }] }));
}

/** For a picker with `--body-mode BUFFERED`: one message holds the body, and the second reply decides. */
function sendWhole(stream, body, closed) {
  const messages = [requestHeaders(), requestBody(body)];
  const deframer = new Deframer();
  const { promise, resolve } = Promise.withResolvers();
  stream.on("data", (chunk) => {
    for (const reply of deframer.push(chunk).map(decodeReply))
      if (!reply.requestHeaders) resolve(reply.immediateResponse?.status.code ?? 200);
  });
  closed.then(() => resolve(0));
  stream.write(frame(messages.map(encodeRequest)));
  return promise.finally(() => stream.end());
}

export function uploader(address) {
  const session = connect(`http://${address}`, {
    maxSessionMemory: 1024,
    settings: { initialWindowSize: 2 ** 20 },
  });
  session.on("error", () => {}).on("connect", () => session.setLocalWindowSize(2 ** 24));

  /** `status` resolves to 200 once the body is routed and echoed, or to the refusal's status. */
  async function upload(body, { stalls = false, isBuffered = false, headers = {} } = {}) {
    const stream = session.request({ ":method": "POST", ":path": PROCESS_METHOD });
    const closed = new Promise((resolve) => stream.on("error", () => {}).on("close", resolve));
    const { promise: status, resolve } = Promise.withResolvers();
    if (isBuffered) return { status: sendWhole(stream, body, closed) };
    const deframer = new Deframer();
    let first;
    let received = 0;
    stream.on("data", (chunk) => {
      first ??= deframer.push(chunk).map(decodeReply)[0];
      received += chunk.length;
      if (!first) return;
      if (first.immediateResponse || received > body.length)
        resolve(first.immediateResponse?.status.code ?? 200);
    });
    closed.then(() => resolve(0));
    status.then(() => stream.end());
    const send = (message) => stream.write(frame([encodeRequest(message)]));
    send(requestHeaders({ "content-length": String(body.length), ...headers }));
    for (let at = 0; at < body.length && !stream.writableEnded && !stream.closed; at += PIECE) {
      const isLast = at + PIECE >= body.length;
      if (isLast && stalls) break;
      if (!send(requestBody(body.subarray(at, at + PIECE), isLast)))
        await Promise.race([once(stream, "drain").catch(() => {}), status]);
    }
    return { status };
  }
  return {
    upload,
    send: async (...args) => (await upload(...args)).status,
    [Symbol.dispose]: () => session.destroy(),
  };
}
