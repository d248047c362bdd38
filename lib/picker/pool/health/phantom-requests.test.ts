import { expect, test } from "bun:test";
import { TrackedEndpoint } from "../endpoint.ts";

test.each([
  ["denies", 0, 0],
  ["confirms", 900, 900],
  ["confirms in part", 100, 100],
])("of 900 calls in flight that the engine %s, %#", (_, running, believed) => {
  const endpoint = new TrackedEndpoint({ address: "127.0.0.1:8000" });
  for (let call = 0; call < 900; call++) endpoint.picked(10, 0);
  const observe = (at) => endpoint.observe({ running, waiting: 0 }, at);
  for (let at = 0; at < 4000; at += 50) observe(at);
  expect(endpoint.inFlight).toBe(900);
  for (let at = 4000; at < 6000; at += 50) observe(at);
  expect([endpoint.inFlight, endpoint.inFlightTokens]).toEqual([believed, 10 * believed]);
  endpoint.picked(10, 6000);
  expect(endpoint.inFlight).toBe(believed + 1);
});
