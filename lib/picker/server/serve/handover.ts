// How a standby hands a request to the leader. Only the pick travels: the standby keeps the gateway's stream
// and echoes the response itself, so the loss of the leader breaks no response that has begun.
//
//   standby -> leader   the request, then its first byte and its outcome as they happen
//   leader -> standby   the answer
//
// A message is a line of JSON, then a body if there is one. No replica hands on what it gets this
// way, so two replicas that each take the other for the leader cannot make a loop.
import { z } from "zod";
import type { CancellableRequest, Destination, Outcome, Refused } from "../../pick.ts";
import type { Picker } from "../../router/picker.ts";
import type { Budget } from "../budget.ts";
import { GrpcStatus, type ServerCall } from "../extproc/call.ts";
import type { Channel } from "../extproc/channel.ts";
import type { CallHandler } from "../extproc/grpc.ts";
import { type Limit, OVER_LIMIT } from "../limits.ts";
import { RequestBody } from "../request-body.ts";

export const HANDOVER_METHOD = "/kubectl_epp.v1.Leader/Pick";

const headers = z.record(z.string(), z.string());
const count = z.int().nonnegative();

const forwarded = z.object({
  headers,
  subset: z.array(z.string()).optional(),
  hidesFirstToken: z.boolean().optional(),
});

const answer = z.discriminatedUnion("ok", [
  z.object({
    ok: z.literal(true),
    address: z.string(),
    fallbacks: z.array(z.string()),
    headers,
    responseHeaders: headers,
    responseModel: z.string().optional(),
    mayBeStored: z.boolean().optional(),
  }),
  z.object({ ok: z.literal(false), status: count, code: z.string(), message: z.string() }),
]);

/** A standby's update. One without an outcome marks the response's first byte. */
const progress = z.object({
  outcome: z
    .object({
      status: z.number(),
      usage: z.object({ inputTokens: count, outputTokens: count, cachedTokens: count.optional() }),
      responseBytes: count,
      responseId: z.string(),
      servedBy: z.string(),
      chunks: count,
      streamError: z.boolean(),
      cancelled: z.boolean(),
      unobserved: z.boolean(),
    })
    .partial()
    .optional() satisfies z.ZodType<Outcome | undefined>,
});

function pack(fields: object, body: Uint8Array = new Uint8Array()): Buffer {
  return Buffer.concat([Buffer.from(`${JSON.stringify(fields)}\n`), body]);
}

function unpack<T>(schema: z.ZodType<T>, bytes: Buffer): [fields: T, body: Buffer] {
  const end = bytes.indexOf("\n");
  try {
    return [schema.parse(JSON.parse(bytes.toString("utf8", 0, end))), bytes.subarray(end + 1)];
  } catch {
    // The parser's own message could quote a header.
    throw new Error("not a message of a kubectl-epp replica");
  }
}

/** The standby's side. Resolves to the cause if the leader gives no answer. */
export function forwardToLeader(
  channel: Channel,
  request: CancellableRequest,
): Promise<Destination | Refused | string> {
  const { headers, subset, hidesFirstToken, body = "", signal } = request;
  const { promise, resolve } = Promise.withResolvers<Destination | Refused | string>();
  const call = channel.call(HANDOVER_METHOD, {
    message(bytes) {
      const [fields, changed] = unpack(answer, bytes);
      if (!fields.ok) return resolve(fields);
      resolve({
        ...fields,
        body: changed.length > 0 ? changed : undefined,
        firstByte: () => call.send(pack({})),
        done: (outcome) => call.finish(pack({ outcome })),
      });
    },
    ended: (failure) => resolve(failure ?? "the call ended without an answer"),
  });
  signal.addEventListener("abort", call.cancel);
  // The message and its frame are both copies.
  if (request.reserve?.(2 * body.length) === false) return promise;
  call.send(pack({ headers, subset, hidesFirstToken }, typeof body === "string" ? Buffer.from(body) : body));
  return promise;
}

/** The leader's side. */
export function serveForwardedPick(
  call: ServerCall,
  own: Pick<Picker, "pick" | "priorityOf">,
  budget: Budget,
): CallHandler {
  let picking: AbortController | undefined;
  let destination: Destination | undefined;
  const holder = {
    priority: 0,
    overflowed(limit: Limit): void {
      call.send(pack({ ok: false, ...OVER_LIMIT[limit] }));
      call.end();
      picking?.abort();
    },
  };
  const held = new RequestBody(budget, holder);

  async function respond(request: CancellableRequest): Promise<void> {
    const picked = await own.pick(request).finally(() => held.release());
    if (picked.ok && request.signal.aborted) return picked.done({ cancelled: true });
    if (picked.ok) destination = picked;
    call.send(pack(answer.parse(picked), picked.ok ? picked.body : undefined));
    if (!picked.ok) call.end();
  }

  return {
    message(bytes) {
      if (!picking) {
        const [fields, body] = unpack(forwarded, bytes);
        picking = new AbortController();
        holder.priority = own.priorityOf(fields.headers);
        if (!held.append(bytes)) return;
        held.complete();
        respond({ ...fields, body, signal: picking.signal, reserve: held.reserve }).catch(() =>
          call.end(GrpcStatus.INTERNAL, "the pick failed"),
        );
        return;
      }
      const [{ outcome }] = unpack(progress, bytes);
      if (!outcome) return destination?.firstByte();
      destination?.done(outcome);
      destination = undefined;
    },
    halfClosed: () => call.end(),
    closed() {
      picking?.abort();
      // The standby has gone, which says nothing about the endpoint.
      destination?.done({ unobserved: true });
    },
  };
}
