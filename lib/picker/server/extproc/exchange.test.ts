// What a test over a socket cannot arrange: messages that arrive in the middle of a pick.
import { expect, mock, test } from "bun:test";
import * as fc from "fast-check";
import { decodeReply, encodeRequest, requestBody, requestHeaders } from "../../../../test/harness/grpc.ts";
import { forAll } from "../../../../test/harness/property.ts";
import { SILENT } from "../../../core/log.ts";
import { Budget } from "../budget.ts";
import { GrpcStatus } from "./call.ts";
import { Exchange } from "./exchange.ts";
import { Deframer } from "./framing.ts";
import { decodeRequest } from "./messages.ts";

function open(budget = new Budget(10_000)) {
  const pick = Promise.withResolvers();
  const done = mock();
  const replies = [];
  const send = (...messages) => replies.push(...messages.map((bytes) => decodeReply(Buffer.from(bytes))));
  const call = { send, sendFramed: (bytes) => send(...new Deframer().push(bytes)), end: mock() };
  const options = {
    pick: () => pick.promise,
    assumedMode: "FULL_DUPLEX_STREAMED",
    priorityOf: () => 0,
    onOverflow() {},
  };
  const exchange = new Exchange(call, { ...options, budget, logger: SILENT });
  return {
    exchange,
    call,
    done,
    send: (...messages) => messages.map((message) => exchange.message(encodeRequest(message))),
    replies: () => replies.map(({ phase, immediateResponse }) => immediateResponse?.status.code ?? phase),
    async finishPick(error = undefined) {
      if (error) pick.reject(error);
      else pick.resolve({ ok: true, address: "127.0.0.1:8000", fallbacks: [], responseHeaders: {}, done });
      await pick.promise.catch(() => {});
    },
  };
}

test("replies keep their order when messages overtake the pick", async () => {
  const { exchange, call, send, replies, finishPick } = open();
  send(requestHeaders(), requestBody("{}"), { responseHeaders: {} });
  exchange.halfClosed();
  expect([replies(), call.end.mock.calls]).toEqual([[], []]);
  await finishPick();
  expect(replies()).toEqual(["requestHeaders", "requestBody", "responseHeaders"]);
  expect(call.end).toHaveBeenCalledTimes(1);
});

test("a body's last piece that Envoy repeats gets no second reply", async () => {
  const { send, replies, finishPick } = open();
  send(requestHeaders(), requestBody("{}"), requestBody("}"));
  await finishPick();
  expect(replies()).toEqual(["requestHeaders", "requestBody"]);
});

test("a stream cancelled during its pick gives the endpoint back", async () => {
  const { exchange, done, send, replies, finishPick } = open();
  send(requestHeaders(), requestBody("{}"));
  exchange.closed();
  await finishPick();
  expect([replies(), done.mock.calls.length]).toEqual([[], 1]);
});

test.each([
  ["a gateway that shows responses", requestHeaders(), { cancelled: true }],
  ["a shim that sends no pseudo-headers", { requestHeaders: {} }, { unobserved: true }],
  [
    "a gateway that announces no response",
    { ...requestHeaders(), protocolConfig: { requestBodyMode: "BUFFERED" } },
    { unobserved: true },
  ],
])("when %s leaves before any response, the pick is told what that means", async (_, headers, outcome) => {
  const { exchange, done, send, finishPick } = open();
  send(headers, requestBody("{}"));
  exchange.halfClosed();
  await finishPick();
  exchange.closed();
  expect(done.mock.calls).toEqual([[outcome]]);
});

test("a pick that throws ends only its own stream, without the error's text", async () => {
  const { call, send, finishPick } = open();
  send(requestHeaders(), requestBody("{}"));
  await finishPick(new Error("detail"));
  expect(call.end.mock.calls).toEqual([[GrpcStatus.INTERNAL, "the pick failed; see the picker's log"]]);
});

test("streams share one budget, and get it back when they are routed or refused", async () => {
  const budget = new Budget(10_000);
  const upload = (...sizes) => {
    const stream = open(budget);
    stream.send(requestHeaders(), ...sizes.map((size) => requestBody("x".repeat(size), false)));
    return stream;
  };
  expect(upload(5000, 5001).replies()).toEqual([413]);
  const holder = upload(6000);
  expect(upload(7000).replies()).toEqual([503]);
  expect(holder.replies()).toEqual([]);
  holder.send(requestBody(""));
  await holder.finishPick();
  expect(upload(8000).replies()).toEqual([]);
});

test("reads the headers that an independent encoder wrote", () => {
  const headers = fc.dictionary(fc.stringMatching(/^[a-z-]{1,12}$/), fc.string({ unit: "grapheme" }));
  forAll([headers, fc.boolean()], (sent, endOfStream) => {
    const message = decodeRequest(encodeRequest(requestHeaders(sent, endOfStream)));
    expect(message).toMatchObject({ phase: "requestHeaders", endOfStream, headers: sent });
  });
});

test("refuses every truncation of a message", () => {
  const bytes = encodeRequest(requestHeaders({ host: "llm.example" }));
  for (let end = 1; end < bytes.length; end++) expect(() => decodeRequest(bytes.subarray(0, end))).toThrow();
});
