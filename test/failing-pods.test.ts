// Pods that fail, hang, sleep or disagree with the picker, behind real Envoy and under default settings.
import { expect, onTestFinished, test } from "bun:test";
import { join } from "node:path";
import { diagnose } from "../lib/diagnostics/doctor/diagnose.ts";
import { API_PATHS } from "../lib/picker/report/report.ts";
import { POD_HEADER, startPod } from "../lib/simulation/simulator/pod.ts";
import { tokenizerFiles } from "../lib/simulation/simulator/tokenizer.ts";
import { startServe } from "./harness/binary.ts";
import { chat, post, text, user } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { tally, times } from "./harness/picker.ts";
import { eventually, scratch } from "./harness/process.ts";
import { Scene } from "./harness/scene.ts";
import { PODS, suite } from "./harness/suite.ts";

/** With 30 tokens, an answer takes 6 s. */
const SLOW = { stepMs: 200, maxRunning: 256 };
const FAST = { stepMs: 1, prefillTokensPerSecond: 1e6 };

let hosts = 0;

async function startPool(count, { model = FAST, optionsOf = () => ({}), events = false } = {}) {
  const pods = await times(count, async (index) => {
    const pod = startPod({ name: String(index), host: `127.0.12.${++hosts}`, model, ...optionsOf(index) });
    if (events) await pod.publish(5557);
    return pod;
  });
  const folder = scratch();
  for (const [name, content] of Object.entries(tokenizerFiles()))
    await Bun.write(join(folder, name), content);
  const picker = await startServe([
    "--endpoints",
    pods.map(({ address }) => address).join(),
    "--tokenizer-path",
    folder,
  ]);
  const envoy = await startEnvoy(picker.extProc);
  const leave = new AbortController();
  onTestFinished(() => {
    leave.abort();
    return Promise.all([envoy, picker, ...pods].map((each) => each.stop()));
  });
  const read = async (path) => (await fetch(`http://${picker.http}${path}`, { proxy: false })).json();
  const state = () => read(API_PATHS.state);
  const until = (check) => eventually(async () => check(await state()));
  await until(({ tokenizer }) => expect(tokenizer.state).toBe("ready"));
  if (events)
    await until(({ endpoints }) => expect(endpoints.map((e) => e.events.state)).not.toContain("connecting"));

  let serial = 0;
  const ask = (fields = {}, headers = {}) =>
    post(
      envoy.url,
      { messages: [user(text(`prompt ${serial++}`, 50))], ...fields },
      { headers, signal: leave.signal },
    );
  /** Sends 30 streamed requests a second, and resolves to how many more each pod has been given. */
  async function load(requests) {
    const before = await state();
    for (let sent = 0; sent < requests; sent++) {
      ask({ stream: true, max_tokens: 30 })
        .then((response) => response.text())
        .catch(() => {});
      await Bun.sleep(33);
    }
    const after = await until((now) => {
      expect(now.requests.routed - before.requests.routed).toBe(requests);
      return now;
    });
    return after.endpoints.map(({ picks }, index) => picks - before.endpoints[index].picks);
  }
  async function findings() {
    const scene = Object.assign(new Scene(), { report: await state() });
    return diagnose(scene.gather()).findings.map(({ code, severity }) => `${code} ${severity}`);
  }
  return { pods, picker, url: envoy.url, read, state, until, ask, load, findings };
}

/** Plays one more turn of each conversation, and resolves to the pods that answered. */
async function nextTurns(url, conversations) {
  const pods = [];
  for (const messages of conversations) {
    const { pod, message } = await chat(url, messages);
    messages.push(message, user(text(`${messages[0].content} ${messages.length}`, 40)));
    pods.push(pod);
  }
  return pods;
}

suite("pods that fail", ["envoy", PODS], () => {
  test.each([
    ["server-error", ({ faults }) => Object.assign(faults, { status: 500 })],
    ["not-found", ({ faults }) => Object.assign(faults, { status: 404 })],
    ["connection-refused", (pod) => pod.stop()],
    ["stream-error", ({ faults }) => Object.assign(faults, { midStream: "error" })],
    ["cancelled", ({ faults }) => Object.assign(faults, { midStream: "reset" })],
    ["no-response", ({ faults }) => Object.assign(faults, { hung: true })],
  ])("one of 8 is ejected as %s, and gets at most 3% of 300 requests", async (reason, strike) => {
    // The failing pod is quick, as a broken one is.
    const optionsOf = (index) => (index === 3 ? { model: FAST } : {});
    const { pods, picker, load, until, findings } = await startPool(8, { model: SLOW, optionsOf });
    await strike(pods[3]);
    expect((await load(300))[3]).toBeLessThanOrEqual(9);
    await until(({ endpoints }) =>
      expect(endpoints.flatMap((e) => e.ejection?.reason ?? [])).toEqual([reason]),
    );
    expect(picker.log()).toMatch(new RegExp(`"reason":"${reason}".*ejected an endpoint`));
    expect(await picker.metric("epp_endpoint_ejected", { model_server_pod: pods[3].address, reason })).toBe(
      1,
    );
    expect(await findings()).toContain("EPP807 error");
  });

  test("a sleeping pod gets nothing, and a healed or woken one has its share again", async () => {
    const { pods, load, until, findings } = await startPool(4, { model: { stepMs: 50 } });
    pods[0].faults.asleep = true;
    pods[1].faults.status = 500;
    await until(({ endpoints }) => expect(endpoints[0].ejection.reason).toBe("asleep"));
    expect((await load(60))[0]).toBe(0);
    for (const { faults } of pods) Object.assign(faults, { asleep: false, status: undefined });
    await eventually(async () => expect(Math.min(...(await load(60)))).toBeGreaterThan(10), 30_000);
    expect(await findings()).not.toContain("EPP807 error");
  });

  test("a slow pod is given less, and doctor names it", async () => {
    const { pods, picker, load, findings } = await startPool(4, { model: { stepMs: 20 } });
    pods[1].faults.slowdown = 3;
    await load(100);
    expect((await load(60))[1]).toBeLessThan(10);
    const labels = { model_server_pod: pods[1].address };
    expect(await picker.metric("epp_endpoint_slowness_ratio", labels)).toBeGreaterThan(2);
    expect(await findings()).toContain("EPP808 warning");
  });

  test("a body that failed goes to another pod each time, and its decision has the outcome", async () => {
    const { pods, ask, read } = await startPool(4);
    for (const { faults } of pods) faults.status = 500;
    const answered = [];
    for (let attempt = 0; attempt < 3; attempt++) {
      const id = `try-${attempt}`;
      const response = await ask({ messages: [user(text("again"))] }, { "x-request-id": id });
      answered.push(response.headers.get(POD_HEADER));
      await response.text();
      const { outcome } = await read(`${API_PATHS.decisions}/${id}`);
      expect(outcome).toMatchObject({ result: "server-error", status: 500 });
    }
    expect(new Set(answered).size).toBe(3);
  });

  test("prompts that the engine rejects move no conversation", async () => {
    const { url, ask } = await startPool(4);
    const conversations = Array.from({ length: 40 }, (_, index) => [user(text(`talk ${index}`, 500))]);
    const homes = await nextTurns(url, conversations);
    for (let large = 0; large < 4; large++)
      expect((await ask({ messages: [user(text(`large ${large}`, 40_000))] })).status).toBe(400);
    expect(await nextTurns(url, conversations)).toEqual(homes);
  });

  test("when /metrics hangs on 7 of 8 pods, requests are still spread", async () => {
    const { pods, load, until } = await startPool(8, { model: SLOW });
    for (const { faults } of pods.slice(1)) faults.metricsDelayMs = 600_000;
    await until(({ endpoints }) => expect(endpoints.filter((e) => e.running === undefined)).toHaveLength(7));
    for (const picks of await load(120)) expect(picks).toBeWithin(10, 21);
  });

  test("a pod's last report of 40 running is dropped when scrapes fail everywhere", async () => {
    const { pods, load, until } = await startPool(2, { model: SLOW });
    for (let job = 0; job < 40; job++)
      post(`http://${pods[0].address}`, { messages: [user("hi")], max_tokens: 500 }).catch(() => {});
    await until(({ endpoints }) => expect(endpoints[0].running).toBe(40));
    for (const { faults } of pods) faults.metricsDelayMs = 600_000;
    await until(({ endpoints }) => expect(endpoints.map((e) => e.running)).toEqual([undefined, undefined]));
    for (const picks of await load(60)) expect(picks).toBeWithin(25, 36);
  });

  test("each request reaches a pod with its model or alias, and an unknown name is still routed", async () => {
    const names = [
      ["a", "all"],
      ["a", "all", "b-too"],
      ["b", "all", "b-too"],
    ];
    const { ask } = await startPool(3, { optionsOf: (index) => ({ servedModels: names[index] }) });
    async function answers(model) {
      const seen = [];
      for (let count = 0; count < 30; count++) {
        const response = await ask({ model });
        seen.push(response.ok ? response.headers.get(POD_HEADER) : (await response.json()).error.message);
      }
      return Object.keys(tally(seen)).sort();
    }
    expect(await answers("all")).toEqual(["0", "1", "2"]);
    expect(await answers("a")).toEqual(["0", "1"]);
    expect(await answers("b")).toEqual(["2"]);
    expect(await answers("unknown")).toEqual(["no such model"]);
    expect(await answers("b-too")).toEqual(["1", "2"]);
  });

  test("prompts that the engine renders its own way stay on their pods, and the picker says so", async () => {
    const { pods, url, until, findings } = await startPool(2, { events: true });
    for (const { faults } of pods)
      faults.hiddenPreamble = ([first]) => (first.content.startsWith("plain") ? undefined : "bab bab bab");
    const conversations = Array.from({ length: 24 }, (_, index) => [
      user(`${index % 3 ? "" : "plain "}${text(`talk ${index}`, 300)}`),
    ]);
    const homes = await nextTurns(url, conversations);
    for (let turn = 0; turn < 3; turn++) {
      await Bun.sleep(1100);
      expect(await nextTurns(url, conversations)).toEqual(homes);
    }
    await until(({ endpoints }) => {
      for (const { events, audit } of endpoints) {
        expect([events.trouble?.reason, audit.trouble?.reason]).toEqual(["unconfirmed", "prompt-tokens"]);
        expect(audit.predictedHitRate).toBeCloseTo(audit.actualHitRate, 1);
      }
    });
    expect(await findings()).toContain("EPP803 warning");
  });
});
