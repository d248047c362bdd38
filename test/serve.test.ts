// What Envoy never sends, or cannot show, checked with @grpc/grpc-js and raw HTTP/2.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { once } from "node:events";
import { connect } from "node:http2";
import { join } from "node:path";
import { Deframer, frame } from "../lib/picker/server/extproc/framing.ts";
import { PROCESS_METHOD } from "../lib/picker/server/extproc/messages.ts";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { epp, startServe } from "./harness/binary.ts";
import {
  checkHealth,
  destinationOf,
  encodeRequest,
  extProcClient,
  requestBody,
  requestHeaders,
  responseBody,
} from "./harness/grpc.ts";
import { eventually, freePorts, scratch } from "./harness/process.ts";

const BODY = '{"model":"m","prompt":"hello"}';

describe("serve", () => {
  let pod;
  let serve;
  let client;
  beforeAll(async () => {
    pod = startPod({ name: "a" });
    // Scrapes must ignore a proxy that is meant for the internet.
    serve = await startServe(["--endpoints", pod.address], {
      HTTP_PROXY: `http://127.0.0.1:${freePorts(1)[0]}`,
      NO_PROXY: "",
    });
    client = extProcClient(serve.extProc);
  });
  afterAll(() => Promise.all([client.close(), serve.stop(), pod.stop()]));
  const inFlight = (count) =>
    eventually(async () => expect(await serve.metric("epp_endpoint_in_flight_requests")).toBe(count));

  function exchange(...messages) {
    const call = client.open();
    call.send(...messages);
    call.halfClose();
    return call.rest();
  }

  test("answers health checks on both gRPC ports", async () => {
    for (const service of ["", "liveness", "readiness", "envoy.service.ext_proc.v3.ExternalProcessor"]) {
      expect([await checkHealth(serve.health, service), await checkHealth(serve.extProc, service)]).toEqual([
        "SERVING",
        "SERVING",
      ]);
    }
    await expect(checkHealth(serve.health, "other")).rejects.toThrow("NOT_FOUND");
  });

  test("scrapes its endpoints", () =>
    eventually(async () => expect(await serve.metric("epp_endpoint_metrics_up")).toBe(1)));

  test("assumes full duplex, and answers a client that half-closes before it reads", async () => {
    const [headers, body, ...more] = await exchange(
      requestHeaders(),
      requestBody(BODY.slice(0, 9), false),
      requestBody(BODY.slice(9)),
    );
    expect(destinationOf(headers)).toBe(pod.address);
    expect(headers.requestHeaders.response.clearRouteCache).toBe(true);
    expect(
      headers.dynamicMetadata.fields["envoy.lb"].structValue.fields["x-gateway-destination-endpoint"]
        .stringValue,
    ).toBe(pod.address);
    expect(body.requestBody.response.bodyMutation.streamedResponse).toEqual({
      body: Buffer.from(BODY),
      endOfStream: true,
    });
    expect(more).toEqual([]);
    await inFlight(0);
  });

  test("answers trailers in order, and lets them end a body", async () => {
    const replies = await exchange(
      requestHeaders(),
      requestBody(BODY, false),
      { requestTrailers: {} },
      { responseHeaders: {} },
      { responseBody: { body: Buffer.from("ok") } },
      { responseTrailers: {} },
    );
    expect(replies.map(({ phase }) => phase)).toEqual([
      "requestHeaders",
      "requestBody",
      "requestTrailers",
      "responseHeaders",
      "responseBody",
      "responseTrailers",
    ]);
    expect(replies[1].requestBody.response.bodyMutation.streamedResponse.endOfStream).toBeFalsy();
  });

  test("counts a request as in flight until its response ends", async () => {
    const call = client.open();
    call.send(
      requestHeaders(),
      requestBody(BODY),
      { responseHeaders: {} },
      { responseBody: { body: Buffer.from("a") } },
    );
    await inFlight(1);
    call.send({ responseBody: { endOfStream: true } });
    await inFlight(0);
    call.cancel();
  });

  test("explains a request on the read-only API", async () => {
    await exchange(requestHeaders({ "x-request-id": "asked-for" }), requestBody(BODY));
    const get = async (path) => (await fetch(`http://${serve.http}/api/v1/${path}`, { proxy: false })).json();
    expect(await get("decisions/asked-for")).toMatchObject({ runs: [{ winner: pod.address }] });
    expect(await get("state")).toMatchObject({ role: "active", endpoints: [{ address: pod.address }] });
  });

  test("keeps to the gateway's subset", async () => {
    const within = async (...addresses) => {
      const fields = {
        "x-gateway-destination-endpoint-subset": {
          listValue: { values: addresses.map((stringValue) => ({ stringValue })) },
        },
      };
      const metadataContext = { filterMetadata: { other: {}, "envoy.lb.subset_hint": { fields } } };
      const [reply] = await exchange(requestHeaders(), { ...requestBody(BODY), metadataContext });
      return reply.immediateResponse?.status.code ?? destinationOf(reply);
    };
    expect([await within("127.0.0.2:1", "127.0.0.1"), await within("127.0.0.1:1"), await within()]).toEqual([
      pod.address,
      503,
      503,
    ]);
  });

  test("ends a stream that does not start with headers", async () => {
    await expect(exchange(requestBody(BODY))).rejects.toThrow("expected request headers first");
  });

  test("survives garbage and thousands of cancellations on one connection", async () => {
    const session = connect(`http://${serve.extProc}`);
    const open = (path = PROCESS_METHOD) =>
      session.request({ ":method": "POST", ":path": path, "content-type": "application/grpc" });
    const statusOf = async (bytes, path = undefined) => {
      const stream = open(path).end(Buffer.from(bytes, "hex")).resume();
      return (await once(stream, "trailers"))[0]["grpc-status"];
    };
    const bodilessRequest = "000000000412021801";

    expect(await statusOf("0000000003ffffff")).toBe("3");
    expect(await statusOf("01000000020000")).toBe("3");
    expect(await statusOf("00000000091202")).toBe("3");
    expect(await statusOf("", "/constructor")).toBe("12");
    for (let batch = 0; batch < 30; batch++) {
      const streams = Array.from({ length: 100 }, () => open().on("error", () => {}));
      for (const stream of streams) stream.write(Buffer.from(bodilessRequest, "hex"));
      await Promise.all(streams.map((stream) => once(stream, "data")));
      for (const stream of streams) stream.destroy(new Error("cancelled"));
    }
    expect(await statusOf(bodilessRequest)).toBe("0");
    await inFlight(0);
    session.close();
  });

  test("stops reading a gateway that does not read its echoes, and loses none of them", async () => {
    const session = connect(`http://${serve.extProc}`);
    const stream = session.request({ ":method": "POST", ":path": PROCESS_METHOD });
    const chunk = frame([encodeRequest(responseBody(Buffer.alloc(60_000)))]);
    stream.write(frame([encodeRequest(requestHeaders({}, true))]));
    await once(stream, "response");
    const tenRoundTrips = async () => {
      for (let trip = 0; trip < 10; trip++) await new Promise((resolve) => session.ping(resolve));
    };
    let sent = 0;
    for (let taken = true; taken && sent < 1000; sent++) {
      taken = false;
      stream.write(chunk, () => (taken = true));
      await tenRoundTrips();
    }
    expect(sent).toBeLessThan(100);
    const echoed = new Deframer().push(Buffer.concat(await stream.end().toArray()));
    expect(echoed.length).toBe(1 + sent);
    session.close();
  });

  test("--body-mode serves a buffering gateway that does not announce itself", async () => {
    await using stack = new AsyncDisposableStack();
    const buffered = stack.adopt(
      await startServe(["--endpoints", pod.address, "--body-mode", "BUFFERED"]),
      ({ stop }) => stop(),
    );
    const call = stack.adopt(extProcClient(buffered.extProc), ({ close }) => close()).open();
    call.send(requestHeaders());
    expect((await call.next()).phase).toBe("requestHeaders");
    call.send(requestBody(BODY));
    const reply = await call.next();
    expect([reply.phase, destinationOf(reply)]).toEqual(["requestBody", pod.address]);
  });

  test("refuses to start on bad settings, with the cause", async () => {
    const file = join(scratch(), "pool.yaml");
    await Bun.write(file, "plugins:\n- type: queue-scorer\n- type: prefix-cache-scorrer\n");
    const refusal = async (...args) => {
      const { code, stderr } = await epp(["serve", "--bind", "127.0.0.1", ...args]);
      return `${code} ${stderr}`;
    };
    expect(await refusal()).toStartWith("2 error: nothing to pick from");
    expect(await refusal("--endpoints", "localhost")).toStartWith(
      '1 error: "localhost" is not an endpoint; add its port',
    );
    expect(await refusal("--endpoints", pod.address, "--config-file", file)).toStartWith(
      `1 error: ${file}:3:3: plugins[1].type: unknown plugin type "prefix-cache-scorrer"; did you mean "prefix-cache-scorer"?`,
    );
    expect(await refusal("--endpoints", pod.address, "--grpc-port", serve.extProc.split(":")[1])).toMatch(
      /^2 error: cannot listen on port .*--grpc-port/,
    );
  });
});
