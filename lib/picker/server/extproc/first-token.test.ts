import { expect, test } from "bun:test";
import { ResponseObserver } from "./observer.ts";

const event = (type) => `event: ${type}\ndata: {"type":"${type}"}\n\n`;
const OPENING = event("response.created") + event("response.in_progress");

test.each([
  ["a chat", "", 'data: {"choices":[]}\n\n'],
  ["comments that keep a stream alive", ": keep-alive\n\n: keep-alive\n\n", 'data: {"choices":[]}\n\n'],
  ["the Responses API", OPENING, event("response.output_item.added")],
  ["the same with CRLF", OPENING.replaceAll("\n", "\r\n"), event("response.output_item.added")],
  ["the Messages API", event("ping"), event("message_start")],
])(
  "the first token is found after what engines send before it, however that is cut: %s",
  (_, before, token) => {
    for (let cut = 0; cut <= before.length; cut++) {
      let calls = 0;
      const observer = new ResponseObserver({ firstByte: () => calls++, done() {} });
      observer.seeHeaders(200, "text/event-stream");
      for (const piece of [before.slice(0, cut), before.slice(cut)]) observer.seeChunk(Buffer.from(piece), 0);
      expect(calls).toBe(0);
      for (const piece of [token, token]) observer.seeChunk(Buffer.from(piece), 0);
      expect(calls).toBe(1);
    }
  },
);
