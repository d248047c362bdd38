// The shim against a scripted picker that shares no code with it. tls.test.ts and nginx.test.ts use the real one.
import { afterAll, beforeAll, expect, setDefaultTimeout, test } from "bun:test";
import { epp, startShim } from "./harness/binary.ts";
import { post } from "./harness/chat.ts";
import { headerList, startExtProcServer } from "./harness/grpc.ts";
import { eventually, freePorts, TIMEOUT_MS } from "./harness/process.ts";

setDefaultTimeout(TIMEOUT_MS);

const DESTINATION = "x-gateway-destination-endpoint";
const PLAINTEXT = "--endpoint-picker-disable-tls";
const setting = (headers) => ({ setHeaders: headerList(headers).map((header) => ({ header })) });

/** Answers as upstream's picker does: once the body is in, with every header set again, and an echo. */
function script(call) {
  const seen = { peer: call.getPeer(), headers: {}, body: "", cancelled: false };
  calls.push(seen);
  call.on("cancelled", () => (seen.cancelled = true));
  call.on("data", ({ requestHeaders, requestBody }) => {
    for (const { key, rawValue } of requestHeaders?.headers.headers ?? []) seen.headers[key] = `${rawValue}`;
    seen.body += requestBody?.body ?? "";
    if (!(requestHeaders ?? requestBody).endOfStream) return;

    const wanted = seen.headers["x-script"];
    if (wanted === "hang") return;
    if (wanted === "fail") return void call.emit("error", { code: 13, details: "out of order" });
    if (Number(wanted)) {
      const headers = setting({ "retry-after": "1" });
      call.write({
        immediateResponse: { status: { code: Number(wanted) }, headers, body: Buffer.from("busy") },
      });
    } else if (wanted !== "nothing") {
      const routing = {
        [DESTINATION]: "10.0.0.1:8000,10.0.0.2:8000",
        "x-prefiller-host-port": "10.0.0.3:8000",
      };
      call.write({
        requestHeaders: { response: { headerMutation: setting({ ...seen.headers, ...routing }) } },
      });
      call.write({ requestBody: { response: { bodyMutation: { streamedResponse: requestBody } } } });
    }
    call.end();
  });
}

let calls = [];
let picker;
let shim;
beforeAll(async () => {
  picker = await startExtProcServer(script);
  shim = await startShim([PLAINTEXT]);
});
afterAll(() => Promise.all([shim.stop(), picker.stop()]));

function ask(headers = {}, { url = shim.url, ...init } = {}) {
  const [host, port] = picker.address.split(":");
  const all = { "x-epp-host": host, "x-epp-port": port, ...headers };
  return fetch(url, { method: "POST", body: '{"prompt":"é"}', proxy: false, headers: all, ...init });
}
const refusalOf = async (reply) => `${reply.status} ${(await reply.json()).error.message}`;

test("sends the request on, and answers with one endpoint and the picker's own headers", async () => {
  const reply = await ask({ authorization: "Bearer secret" });
  expect([reply.status, await reply.text()]).toEqual([200, ""]);
  expect(reply.headers.get(DESTINATION)).toBe("10.0.0.1:8000");
  expect(reply.headers.get("x-prefiller-host-port")).toBe("10.0.0.3:8000");
  expect(reply.headers.has("authorization")).toBe(false);
  expect(calls.at(-1)).toMatchObject({ body: '{"prompt":"é"}', headers: { authorization: "Bearer secret" } });
  expect(Object.keys(calls.at(-1).headers).filter((name) => /^(:|x-epp-(host|port))/.test(name))).toEqual([]);
});

test("passes a path on when the proxy gives one", async () => {
  await ask({}, { url: `${shim.url}/v1/models?a=1`, method: "GET", body: undefined });
  expect(calls.at(-1)).toMatchObject({ body: "", headers: { ":method": "GET", ":path": "/v1/models?a=1" } });
});

test("keeps one connection to a picker", async () => {
  calls = [];
  for (let batch = 0; batch < 3; batch++) await Promise.all(Array.from({ length: 20 }, () => ask()));
  expect([calls.length, new Set(calls.map(({ peer }) => peer)).size]).toEqual([60, 1]);
});

test.each([429, 503])("passes a %d on", async (status) => {
  const reply = await ask({ "x-script": String(status) });
  expect([reply.status, reply.headers.get("retry-after"), await reply.text()]).toEqual([status, "1", "busy"]);
});

test("names the cause when the picker gives no endpoint", async () => {
  expect(await refusalOf(await ask({ "x-script": "fail" }))).toMatch(/^502 .*gRPC status 13: out of order/);
  expect(await refusalOf(await ask({ "x-script": "nothing" }))).toMatch(/^502 .*without naming an endpoint/);
  expect(await refusalOf(await ask({ "x-epp-port": String(freePorts(1)[0]) }))).toMatch(
    /^502 .*ECONNREFUSED/,
  );
});

test.each([
  ["", "9002"],
  ["127.0.0.1", ""],
  ["127.0.0.1", "70000"],
  ["127.0.0.1/path", "9002"],
  ["user@127.0.0.1", "9002"],
])("refuses the host %j with the port %j", async (host, port) => {
  expect(await refusalOf(await ask({ "x-epp-host": host, "x-epp-port": port }))).toStartWith(
    "400 X-EPP-Host and",
  );
});

test("refuses a body over 64 MiB", async () => {
  expect(await refusalOf(await ask({}, { body: Buffer.alloc(2 ** 26 + 1) }))).toStartWith(
    "413 the body is over",
  );
});

test("cancels the pick when its client leaves", async () => {
  calls = [];
  const leave = new AbortController();
  ask({ "x-script": "hang" }, { signal: leave.signal }).catch(() => {});
  await eventually(() => expect(calls[0].body).not.toBe(""));
  leave.abort();
  await eventually(() => expect(calls[0].cancelled).toBe(true));
});

test("with a target it ignores the two headers, and it gives up at its deadline", async () => {
  await using stack = new AsyncDisposableStack();
  const fixed = await startShim([PLAINTEXT, "--target", picker.address, "--timeout", "200ms"]);
  stack.defer(() => fixed.stop());
  const decoy = stack.use(Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } }));
  const reply = await ask({ "x-script": "hang", "x-epp-port": String(decoy.port) }, { url: fixed.url });
  expect(await refusalOf(reply)).toStartWith(
    `504 cannot ask the picker at ${picker.address}: no answer in 200 ms`,
  );
  await eventually(async () => expect((await post(fixed.url, { prompt: "hi" })).status).toBe(200));
  expect(await fixed.stop("SIGTERM")).toBe(0);
});

test("refuses to start as an open relay, or on settings that cannot work", async () => {
  const refusal = async (...args) => {
    const { code, stderr } = await epp(["shim", "--port", "0", ...args]);
    return `${code} ${stderr}`;
  };
  expect(await refusal("--bind", "0.0.0.0")).toMatch(/^2 error: on 0.0.0.0, .*pass --target/);
  expect(await refusal("--target", "http://picker:9002")).toStartWith("2 error: --target must be HOST:PORT");
  expect(await refusal("--endpoint-picker-ca-file", import.meta.path)).toMatch(/^1 error: .*must hold PEM/);
});
