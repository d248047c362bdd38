// The compiled picker before a fast and a slow vLLM server on the CPU, behind gateways that show it more or less.
import { afterAll, beforeAll, describe, expect, setDefaultTimeout, test } from "bun:test";
import { API_PATHS } from "../lib/picker/report/report.ts";
import { startProxy, startServe, startShim } from "./harness/binary.ts";
import { text } from "./harness/chat.ts";
import { startEnvoy } from "./harness/envoy.ts";
import { startNginx } from "./harness/nginx.ts";
import { eventually } from "./harness/process.ts";
import { modelFolder } from "./harness/renderer.ts";
import { ask, canRunVllm, START_MS, startVllm, TINY_LLAMA } from "./harness/vllm.ts";

const TEMPLATE = "{% for m in messages %}{{ m.content }}\n{% endfor %}";
const CONFIG = { ...TINY_LLAMA, hidden_size: 256, head_dim: 64, vocab_size: 49_152 };
/** The second model does more work for each token, which stands for a slower GPU. */
const WIDTHS = [2048, 16_384];

const GATEWAYS = {
  "Envoy, with bodies": (picker) => startEnvoy(picker),
  "Envoy, with none": (picker) => startEnvoy(picker, { request: "BUFFERED", response: "NONE" }),
  async NGINX(picker, stack) {
    const shim = await startShim();
    stack.defer(shim.stop);
    return startNginx(shim.url, picker);
  },
};

describe.skipIf(!canRunVllm)("a fast and a slow vLLM server", () => {
  setDefaultTimeout(2 * START_MS);
  const engines = new AsyncDisposableStack();
  let models;

  beforeAll(async () => {
    models = WIDTHS.map((intermediate_size) =>
      modelFolder(TEMPLATE, { tokenizer: "smollm2", config: { ...CONFIG, intermediate_size } }),
    );
    await Promise.all(
      models.map(async (model, rank) => {
        const events = { endpoint: `tcp://*:${20_080 + rank}` };
        await ask((await startVllm(engines, model, { port: 8000 + rank, events })).url, text("warm", 500));
      }),
    );
  }, 2 * START_MS);
  afterAll(() => engines.disposeAsync());

  test("are both left to finish a long prompt, before their speeds are known", async () => {
    await using proxy = await startProxy(["--text-only", "--endpoints", "127.0.0.1:8000,127.0.0.1:8001"]);
    let isComputing = true;
    const long = Promise.all(["a", "b"].map((seed) => ask(proxy.url, text(`long ${seed}`, 2000)))).finally(
      () => {
        isComputing = false;
      },
    );
    // A pod is suspected only while another answers.
    for (let sent = 0; isComputing; sent++) await ask(proxy.url, text(`short ${sent}`, 5));
    await long;
    expect((await proxy.metric("epp_proxy_retries_total")) ?? 0).toBe(0);
  });

  test.each(Object.keys(GATEWAYS))("are told apart behind %s", async (name) => {
    await using stack = new AsyncDisposableStack();
    const picker = await startServe([
      "--endpoints",
      "127.0.0.1:8000,127.0.0.1:8001",
      "--tokenizer-path",
      models[0],
      "--block-size",
      "32",
    ]);
    stack.defer(picker.stop);
    const gateway = await GATEWAYS[name](picker.extProc, stack);
    stack.defer(gateway.stop);
    const state = async () => (await fetch(`http://${picker.http}${API_PATHS.state}`)).json();
    await eventually(async () => expect((await state()).tokenizer.state).toBe("ready"));
    /** Resolves to how many of them the slow engine took. */
    async function send(count, phase) {
      const before = (await state()).endpoints[1].picks;
      for (let sent = 0; sent < count; sent++) {
        await ask(gateway.url, text(`${name} ${phase} ${sent}`, 500 + 400 * (sent % 4)));
        await Bun.sleep(300);
      }
      return (await state()).endpoints[1].picks - before;
    }

    await send(50, "learning");
    const onSlow = await send(20, "learned");
    const [fast, slow] = (await state()).endpoints.map(({ speed }) => speed);
    console.log(name, JSON.stringify({ fast, slow, onSlow }));
    expect(fast.prefillTokensPerSecond).toBeGreaterThan(2 * slow.prefillTokensPerSecond);
    expect([fast.slowness, slow.slowness > 2]).toEqual([1, true]);
    expect(onSlow).toBeLessThan(5);
  });
});
