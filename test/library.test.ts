import { expect, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import * as library from "kubectl-epp";
import { POD_HEADER, startPod } from "../lib/simulation/simulator/pod.ts";
import { epp, ROOT, readMetric } from "./harness/binary.ts";
import { chat, post, text, user } from "./harness/chat.ts";
import { f5epp } from "./harness/fixtures.ts";
import { eventually, scratch, start, succeed, TIMEOUT_MS } from "./harness/process.ts";

setDefaultTimeout(TIMEOUT_MS);

test("the library's exports are all in its manual, and it loads no UI, command line or cluster client", async () => {
  const manual = await Bun.file(join(ROOT, "docs/guides/embedding.md")).text();
  expect(Object.keys(library).filter((name) => !manual.includes(`\`${name}`))).toEqual([]);

  const list = `await import("kubectl-epp"); console.log(Object.keys(require.cache).join("\\n"))`;
  const loaded = await succeed([process.execPath, "-e", list], { cwd: ROOT });
  expect(loaded).toContain("/lib/diagnostics/doctor/diagnose.ts");
  expect(loaded).not.toMatch(/\/(lib\/tui|node_modules\/(ink|react|commander|@kubernetes))\//);
});

test("render and doctor give what their commands give", async () => {
  const manifest = f5epp("llm", "chat", { tokenizer: { name: "m", source: "local", path: "/unmounted" } });
  const file = join(scratch(), "epp.json");
  await Bun.write(file, JSON.stringify(manifest));
  const printed = async (...args) => JSON.parse((await epp([...args, "-f", file, "-o", "json"])).stdout);

  const { children } = library.renderF5EPP(manifest, { pickerImage: "epp:1" }).value;
  expect(children).toEqual((await printed("render", "--picker-image=epp:1")).items);
  const { findings } = await library.diagnoseFiles([file]);
  expect(findings).not.toBeEmpty();
  expect(findings).toEqual((await printed("doctor")).findings);
});

test("the example proxy routes by its own scorer and by prefix, streams, and passes on a hang-up", async () => {
  await using stack = new AsyncDisposableStack();
  const pods = ["a", "b"].map((name) => stack.adopt(startPod({ name }), (pod) => pod.stop()));
  const proxy = start(
    [process.execPath, join(ROOT, "examples/proxy.ts"), "0", ...pods.map(({ address }) => address)],
    { NO_PROXY: "127.0.0.1" },
  );
  stack.defer(proxy.stop);
  const url = await proxy.until(() => proxy.log().match(/^http.*/)[0]);

  for (const [index, name] of ["a", "b"].entries()) {
    const messages = [user(text(name, 2000))];
    const wished = await post(url, { messages }, { headers: { "x-prefer": pods[index].address } });
    expect([wished.status, wished.headers.get(POD_HEADER)]).toEqual([200, name]);
    await wished.text();
    // Were an ended request still counted in flight, these would soon spill to the other pod.
    for (let again = 0; again < 20; again++) expect((await chat(url, messages)).pod).toBe(name);
  }

  expect((await fetch(`${url}/v1/models`, { proxy: false })).status).toBe(200);

  const hangUp = new AbortController();
  const endless = { messages: [user("go")], max_tokens: 30_000, stream: true };
  const stream = await post(url, endless, {
    signal: hangUp.signal,
    headers: { "x-prefer": pods[0].address },
  });
  expect(Buffer.from((await stream.body.getReader().read()).value).toString()).toStartWith("data: {");
  const running = () => readMetric(pods[0].address, "vllm:num_requests_running");
  expect(await running()).toBe(1);
  hangUp.abort();
  await eventually(async () => expect(await running()).toBe(0));

  await Promise.all(pods.map((pod) => pod.stop()));
  expect((await post(url, { messages: [user("anyone?")] })).status).toBe(502);
});
