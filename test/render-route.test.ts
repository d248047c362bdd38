// A model whose chats the engine renders by code: the picker says so, or asks the engine for the tokens.
import { expect, onTestFinished, test } from "bun:test";
import { TokenizerService } from "../lib/picker/tokenizer/service.ts";
import { FIXED_CASES } from "./harness/agent-cases.ts";
import { startProxy } from "./harness/binary.ts";
import { post, user } from "./harness/chat.ts";
import { eventually } from "./harness/process.ts";
import { modelFolder, pickersIds, publishedTemplate, RENDERER, startRenderer } from "./harness/renderer.ts";
import { suite } from "./harness/suite.ts";

const CHAT = FIXED_CASES["chat: small talk"];
const podAt = (url) => ({ address: new URL(url).host, tls: false });

function serve(fetch) {
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  onTestFinished(() => server.stop(true));
  return server.url.origin;
}

function asking(renderer, pod, settings = {}) {
  const options = { env: {}, apiKey: "engine-key", pods: () => [podAt(pod)] };
  return new TokenizerService({ renderer, renderTimeout: "60s", ...settings }, options);
}

suite("an engine's render route", RENDERER, () => {
  test("gives the ids of each API's requests, streamed or not, from a pod or a URL", async () => {
    await using renderer = await startRenderer(modelFolder(publishedTemplate("qwen3")));
    const names = ["chat", "anthropic", "responses"].map((api) => `${api}: an agent's session`);
    for (const service of [asking("pods", renderer.url), asking(`${renderer.url}/v1`, "http://127.0.0.1:1")])
      for (const request of [...names, "completions: text"].map((name) => FIXED_CASES[name])) {
        const streamed = { ...request, body: request.body.replace("{", '{"stream":true,') };
        expect(await pickersIds(service, streamed)).toEqual(await renderer.idsOf(request));
      }
  });

  test("the binary names a model that is rendered by code, and routes it by tokens once it may ask", async () => {
    const template = publishedTemplate("qwen3");
    await using renderer = await startRenderer(modelFolder(template));
    const engine = serve(({ url }) =>
      url.endsWith("/metrics") ? new Response("") : Response.json({ data: [{ id: "tiny" }] }),
    );
    async function countsWith(...flags) {
      await using proxy = await startProxy(["--endpoints", new URL(engine).host, ...flags]);
      await eventually(async () =>
        expect(await proxy.metric("epp_tokenizer_state", { state: "ready" })).toBe(1),
      );
      await (await post(proxy.url, { model: "tiny", messages: [user("Hello. ".repeat(50))] })).text();
      return {
        byCode: await proxy.metric("epp_tokenizer_skipped_total", { reason: "rendered_by_code" }),
        byTokens: await proxy.metric("epp_prefix_requests_total", { level: "tokens" }),
      };
    }
    const gptOss = modelFolder(template, { config: { architectures: ["GptOssForCausalLM"] } });
    expect(await countsWith("--tokenizer-path", gptOss)).toEqual({ byCode: 1, byTokens: 0 });
    expect(await countsWith("--renderer", renderer.url, "--render-timeout", "60s")).toEqual({ byTokens: 1 });
  });
});

test.each([
  ["renderer_missing", () => new Response("", { status: 404 })],
  ["renderer_refused", () => new Response("", { status: 401 })],
  ["renderer_error", () => Response.json({ token_ids: ["a"] })],
])("%s is reported after three requests, and the route is asked until it answers", async (reason, fail) => {
  let answer = fail;
  const service = asking(
    "pods",
    serve(() => answer()),
  );
  for (let request = 0; request < 3; request++)
    expect(await pickersIds(service, CHAT)).toBe("renderer_failed");
  expect(service.health().trouble.reason).toBe(reason);
  answer = () => Response.json({ token_ids: [7] });
  await eventually(async () => expect(await pickersIds(service, CHAT)).toEqual([7]));
  expect(service.health().trouble).toBeUndefined();
});

test("a renderer that does not answer costs a request its deadline and no more", async () => {
  const stalled = serve(
    ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", () => resolve(new Response()))),
  );
  const service = asking("pods", stalled, { renderTimeout: "20ms" });
  for (let request = 0; request < 3; request++)
    expect(await pickersIds(service, CHAT)).toBe("renderer_failed");
  expect(service.health().trouble.reason).toBe("renderer_timeout");
});

test("a prompt follows no redirect, and the engines' key goes to pods alone", async () => {
  const seen = [];
  const elsewhere = serve(() => new Response(String(seen.push("redirected"))));
  const url = serve(({ headers }) => {
    seen.push(headers.get("authorization"));
    return Response.redirect(elsewhere, 307);
  });
  for (const renderer of ["pods", url])
    expect(await pickersIds(asking(renderer, url), CHAT)).toBe("renderer_failed");
  expect(seen).toEqual(["Bearer engine-key", null]);
});
