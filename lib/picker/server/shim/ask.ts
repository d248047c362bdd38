import type { Channel } from "../extproc/channel.ts";
import { DESTINATION, PROCESS_METHOD } from "../extproc/messages.ts";
import { decodeReply, encodeRequest, type PickerReply } from "./messages.ts";

/** The picker gave no usable answer. */
export class NoAnswer extends Error {
  constructor(
    message: string,
    readonly timedOut = false,
  ) {
    super(message);
  }
}

/** Resolves to the picker's reply that names a destination or refuses the request. */
export function ask(
  channel: Channel,
  request: { headers: Iterable<[string, string]>; body: Uint8Array; signal: AbortSignal },
  timeoutMs: number,
): Promise<PickerReply> {
  const { promise, resolve, reject } = Promise.withResolvers<PickerReply>();
  const call = channel.call(PROCESS_METHOD, {
    message(bytes) {
      const reply = decodeReply(bytes);
      if (reply.immediate || reply.set.some(([name]) => name === DESTINATION)) resolve(reply);
    },
    ended(failure) {
      clearTimeout(deadline);
      reject(new NoAnswer(failure ?? "it ended the stream without naming an endpoint"));
    },
  });
  const deadline = setTimeout(() => {
    reject(new NoAnswer(`no answer in ${timeoutMs} ms; see --timeout`, true));
    call.cancel();
    // The connection may be dead without a reset, so the next request gets a new one.
    channel.retire();
  }, timeoutMs);
  request.signal.addEventListener("abort", call.cancel);
  call.finish(...encodeRequest(request.headers, request.body));
  return promise;
}
