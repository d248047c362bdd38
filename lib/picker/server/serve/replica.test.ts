import { afterEach, expect, setDefaultTimeout, test } from "bun:test";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import {
  destinationOf,
  extProcClient,
  headersSetBy,
  requestBody,
  requestHeaders,
  responseBody,
  responseHeaders,
} from "../../../../test/harness/grpc.ts";
import { eventually, TIMEOUT_MS } from "../../../../test/harness/process.ts";
import { queued, startScripted } from "../../../../test/harness/scripted-picker.ts";
import { Channel } from "../extproc/channel.ts";
import { forwardToLeader } from "./handover.ts";

setDefaultTimeout(TIMEOUT_MS);

const [LEADERS, STANDBYS] = ["10.0.0.1:8000", "10.0.0.2:8000"];

let stack = new AsyncDisposableStack();
afterEach(async () => {
  await stack.disposeAsync();
  stack = new AsyncDisposableStack();
});

/** Picks `address`, or queues a request whose body says so if it is the leader. */
async function startReplica(address, changes = {}, options = {}) {
  const answer = (question) =>
    address === LEADERS && `${question.body}` === "wait" ? queued(question) : { address, ...changes };
  const replica = stack.adopt(await startScripted(answer, options), ({ stop }) => stop());
  replica.replica.campaignAs("pod@127.0.0.1:9002/token");
  const client = stack.adopt(extProcClient(replica.extProc), ({ close }) => close());
  function open(body = "{}") {
    const call = client.open();
    call.send(requestHeaders({ "x-request-id": "7" }), requestBody(body));
    return call;
  }
  async function destination() {
    const call = open();
    const reply = await call.next();
    call.cancel();
    return destinationOf(reply).split(",")[0];
  }
  async function follow(leader) {
    replica.replica.follow(`pod@${leader}/token`);
    await eventually(async () => expect(await destination()).toBe(LEADERS));
  }
  return { ...replica, open, destination, follow };
}

/** A link that can stop delivering without closing, as when a node dies. */
async function startCable(address) {
  const cable = { cut: false, address: "" };
  const [host, port] = address.split(":");
  const server = createServer((near) => {
    const far = connect(Number(port), host);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on("data", (bytes) => cable.cut || to.write(bytes)).on("error", () => {});
      from.on("close", () => cable.cut || to.destroy());
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  stack.defer(() => void server.close());
  cable.address = `127.0.0.1:${server.address().port}`;
  return cable;
}

test("all of the leader's pick reaches the gateway, and all of the outcome reaches the leader", async () => {
  const leader = await startReplica(LEADERS, {
    fallbacks: ["10.0.0.3:8000"],
    headers: { "x-prefiller-host-port": "10.0.0.4:8000" },
    responseHeaders: { "x-session-token": "s" },
    body: Buffer.from("changed\nbody"),
  });
  const standby = await startReplica(STANDBYS);
  await standby.follow(leader.extProc);

  const call = standby.open("two\nlines");
  expect(headersSetBy(await call.next())).toEqual({
    "x-gateway-destination-endpoint": `${LEADERS},10.0.0.3:8000`,
    "x-prefiller-host-port": "10.0.0.4:8000",
    "content-length": "12",
  });
  expect(`${(await call.next()).requestBody.response.bodyMutation.streamedResponse.body}`).toBe(
    "changed\nbody",
  );
  call.send(responseHeaders(), responseBody('{"usage":{"prompt_tokens":2}}'), responseBody("", true));
  expect(headersSetBy(await call.next())).toEqual({ "x-session-token": "s" });
  await eventually(() =>
    expect(leader.picks.at(-1)).toMatchObject({
      body: "two\nlines",
      headers: { "x-request-id": "7" },
      firstBytes: 1,
      outcomes: [{ status: 200, responseBytes: 29, usage: { inputTokens: 2 } }],
    }),
  );
  await eventually(async () => expect(await leader.metric("epp_open_streams")).toBe(0));
  expect([await leader.metric("epp_active"), await standby.metric("epp_active")]).toEqual([1, 0]);
});

test("the leader's refusal stands, and a cancellation reaches its queue", async () => {
  const leader = await startReplica(LEADERS, { ok: false, status: 429, code: "Shed", message: "busy" });
  const standby = await startReplica(STANDBYS);
  standby.replica.follow(`pod@${leader.extProc}/token`);
  await eventually(async () => expect((await standby.open().next()).immediateResponse.status.code).toBe(429));

  const call = standby.open("wait");
  await eventually(() => expect(leader.picks.at(-1).body).toBe("wait"));
  call.cancel();
  await eventually(() => expect(leader.picks.at(-1).signal.aborted).toBe(true));
  expect(standby.picks.map(({ body }) => body)).not.toContain("wait");
});

test("when the leader goes, a waiting request is picked here and a running response goes on", async () => {
  const [leader, standby] = [await startReplica(LEADERS), await startReplica(STANDBYS)];
  await standby.follow(leader.extProc);
  const [running, waiting] = [standby.open(), standby.open("wait")];
  await running.next().then(running.next);
  await eventually(() => expect(leader.picks.at(-1).body).toBe("wait"));

  await leader.stop();
  expect(destinationOf(await waiting.next())).toBe(STANDBYS);
  running.send(responseBody("more", true));
  expect(`${(await running.next()).responseBody.response.bodyMutation.streamedResponse.body}`).toBe("more");
});

test("a leader that goes silent is given up, and taken back when it answers", async () => {
  const [leader, standby] = [await startReplica(LEADERS), await startReplica(STANDBYS)];
  const cable = await startCable(leader.extProc);
  await standby.follow(cable.address);
  cable.cut = true;
  expect(await standby.destination()).toBe(STANDBYS);
  expect(await standby.metric("epp_standby_picks_total", { by: "self" })).toBeGreaterThan(0);
  cable.cut = false;
  await eventually(async () => expect(await standby.destination()).toBe(LEADERS));
});

test("a leader that does not know its pool is not asked to pick", async () => {
  let ready = true;
  const leader = await startReplica(LEADERS, {}, { isReady: () => ready });
  const standby = await startReplica(STANDBYS);
  await standby.follow(leader.extProc);
  ready = false;
  expect(await standby.destination()).toBe(STANDBYS);
});

test("two replicas that follow each other make no loop", async () => {
  const [first, second] = [await startReplica(LEADERS), await startReplica(STANDBYS)];
  await second.follow(first.extProc);
  first.replica.follow(`pod@${second.extProc}/token`);
  const picks = () => first.picks.length + second.picks.length;
  const before = picks();
  expect(await Promise.all([first.destination(), second.destination()])).toEqual([LEADERS, STANDBYS]);
  expect(picks() - before).toBe(2);
});

test("a Lease held by another program leaves the picking here", async () => {
  const standby = await startReplica(STANDBYS);
  standby.replica.follow("llama-epp-abc_5f1c");
  expect(await standby.destination()).toBe(STANDBYS);
});

test("a caller that has not read the Lease gets no pick from the leader", async () => {
  const [leader, stranger] = [await startReplica(LEADERS), await startReplica(STANDBYS)];
  const channel = stack.adopt(
    new Channel({ address: leader.extProc, maxMessageBytes: 1e6, authorization: "guess" }),
    (each) => each.reset(),
  );
  const request = { headers: {}, signal: new AbortController().signal };
  expect(await forwardToLeader(channel, request)).toContain("this is for the other replica");
  expect(leader.picks).toEqual([]);
  await stranger.follow(leader.extProc);
});
