import { afterAll, afterEach, expect, test } from "bun:test";
import { startPod } from "../lib/simulation/simulator/pod.ts";
import { readMetric, startServe } from "./harness/binary.ts";
import { startContainer } from "./harness/container.ts";
import { destinationOf, extProcClient, requestBody, requestHeaders } from "./harness/grpc.ts";
import { startHub } from "./harness/hub.ts";
import { bareImage } from "./harness/image.ts";
import { eventually, freePorts } from "./harness/process.ts";
import { PODS, suite } from "./harness/suite.ts";
import { byteTokenizer, filesIn, realTokenizer, TOKENIZERS } from "./harness/tokenizers.ts";

const pods = ["a", "b", "c", "d"].map((name) => startPod({ name }));
const ENDPOINTS = ["--endpoints", pods.map(({ address }) => address).join(",")];
const cleanUps = [];
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));
afterAll(() => Promise.all(pods.map((pod) => pod.stop())));

function hubWith(repositories) {
  const hub = startHub(repositories);
  cleanUps.push(hub.stop);
  return hub;
}

function clientOf({ extProc, http }) {
  const grpc = extProcClient(extProc);
  cleanUps.push(grpc.close);
  const state = async () => (await fetch(`http://${http}/api/v1/state`, { proxy: false })).json();
  return {
    state,
    tokenizerIs: (health) => eventually(async () => expect((await state()).tokenizer).toMatchObject(health)),
    async pick(body) {
      const call = grpc.open();
      call.send(requestHeaders(), requestBody(JSON.stringify({ model: "m", ...body })));
      call.halfClose();
      return destinationOf((await call.rest())[0]);
    },
  };
}

/** Where each of eight conversations is sent on this turn. */
async function turn(client, count) {
  const destinations = [];
  for (let topic = 0; topic < 8; topic++) {
    const message = (at) => ({ role: "user", content: `Secret topic ${topic}, turn ${at}. `.repeat(200) });
    destinations.push(await client.pick({ messages: Array.from({ length: count }, (_, at) => message(at)) }));
  }
  return destinations;
}

suite("serve's tokenizer", [], () => {
  test("with the Hub answering 401 affinity rests on bytes and the cause shows; then it recovers", async () => {
    const hub = hubWith({ simulated: { files: byteTokenizer() } });
    hub.answer = { status: 401 };
    const serve = await startServe(ENDPOINTS, { ...hub.env(), HF_TOKEN: hub.token });
    cleanUps.push(serve.stop);
    const client = clientOf(serve);

    await client.tokenizerIs({
      state: "failed",
      name: "simulated",
      pinned: false,
      trouble: { reason: "bad_token" },
    });
    expect(await serve.metric("epp_tokenizer_state", { state: "failed", reason: "bad_token" })).toBe(1);
    expect(serve.log()).toMatch(/"reason":"bad_token".*answered 401/);
    const homes = await turn(client, 4);
    expect(new Set(homes).size).toBeGreaterThan(1);
    expect(await turn(client, 5)).toEqual(homes);
    expect((await client.state()).prefix.requestsByLevel).toEqual({ bytes: 16 });
    expect(await serve.metric("epp_tokenizer_skipped_total", { reason: "not_loaded" })).toBe(16);

    hub.answer = undefined;
    await client.tokenizerIs({ state: "ready" });
    expect(await turn(client, 6)).toEqual(homes);
    expect(await turn(client, 7)).toEqual(homes);
    expect((await client.state()).prefix.requestsByLevel).toEqual({ bytes: 16, tokens: 16 });
    expect(await serve.metric("epp_tokenizer_state", { state: "ready" })).toBe(1);
    expect(serve.log() + JSON.stringify(await client.state())).not.toMatch(/Secret topic|hf_valid/);
  });
});

suite("the image: a read-only root with the binary and the base's libraries", [PODS, ...TOKENIZERS], () => {
  async function serveInImage(tokenizer, isKept = (_library) => true) {
    const hub = hubWith({ simulated: { files: filesIn(realTokenizer(tokenizer)) } });
    const [grpc, metrics] = freePorts(2);
    const ports = ["--grpc-port", grpc, "--metrics-port", metrics, "--grpc-health-port", 0];
    const { image, entrypoint, user, group } = await bareImage();
    const container = startContainer({
      image: { ...image, libraries: image.libraries.filter(isKept) },
      user,
      group,
      networkPid: process.pid,
      command: [...entrypoint, "serve", "--bind", "127.0.0.1", ...ports, ...ENDPOINTS],
      env: { HF_ENDPOINT: hub.url },
      mounts: [],
      readOnlyRoot: true,
    });
    cleanUps.push(container.stop);
    const http = `127.0.0.1:${metrics}`;
    await container.until(() => readMetric(http, "epp_tokenizer_state"));
    return clientOf({ extProc: `127.0.0.1:${grpc}`, http });
  }

  test.each([
    ["the fast path", "gpt2"],
    ["the library", "bert"],
  ])("%s loads from the Hub with nothing writable", async (_, tokenizer) => {
    const client = await serveInImage(tokenizer);
    await client.tokenizerIs({ state: "ready" });
    await client.pick({ prompt: "hello ".repeat(5000) });
    const { prefix } = await client.state();
    expect([prefix.level, Math.round(prefix.promptTokens / 10)]).toEqual(["tokens", 500]);
  });

  test("without libstdc++ the library's absence is reported, and requests are still routed", async () => {
    const client = await serveInImage("bert", (library) => !library.includes("stdc++"));
    await client.tokenizerIs({
      trouble: { reason: "no_library", message: expect.stringContaining("libstdc++") },
    });
    expect(pods.map(({ address }) => address)).toContain(await client.pick({ prompt: "hello" }));
  });
});
