// The picker's ids for agents' requests, judged by vLLM's own renderers.
import { describe, expect, test } from "bun:test";
import { FIXED_CASES, generatedCases } from "./harness/agent-cases.ts";
import {
  modelFolder,
  PYTHON_VLLM,
  pickersIds,
  publishedTemplate,
  RENDERER,
  startRenderer,
} from "./harness/renderer.ts";
import { suite } from "./harness/suite.ts";
import { loadTokenizer } from "./harness/tokenizers.ts";

const TEMPLATES = `cohere2 deepseek_r1_distill deepseekv3 gemma3 gemma4 glm5_3 laguna llama3 llama3_1 mistral
  mistral_large_4 nemotron_3_nano olmo3_think phi4 phi4_mini qwen2_5 qwen3 qwen3_5_think qwen3_8 qwen3_coder
  qwen3_vl smollm2`.split(/\s+/);
/** On these, vLLM's two renderers disagree about ordinary requests. */
const PYTHON_ONLY = ["glm4moe", "glm4_7", "lfm2_2_5", "muse_spark", "olmo3_instruct"];
const GENERATED = 60;

/** The kinds of request on which they disagree otherwise. The picker follows Python, which most engines run. */
function isDisputed({ path, body }, template) {
  const { messages, input = messages, thinking } = JSON.parse(body);
  const roles = Array.isArray(input) ? input.map(({ role }) => role) : [];
  const later = roles.slice(roles.indexOf("user"));
  return (
    later.includes("developer") ||
    (later.includes("system") && path === "/v1/messages") ||
    body.includes("defer_loading") ||
    (template === "gemma4" && roles.includes("developer")) ||
    (template === "glm5_3" && thinking?.type === "disabled")
  );
}

/** Those of the named cases that the renderer accepts, each with whether the picker gave the same ids. */
async function judge(cases, renderer, service) {
  const verdicts = [];
  for (const [name, request] of cases) {
    const ids = await renderer.idsOf(request);
    if (ids)
      verdicts.push({ name, request, agrees: Bun.deepEquals(ids, await pickersIds(service, request)) });
  }
  return verdicts;
}

const differing = (verdicts) => verdicts.filter(({ agrees }) => !agrees).map(({ name }) => name);
const share = (verdicts) => `${verdicts.length - differing(verdicts).length} of ${verdicts.length}`;

suite("vLLM's renderer", RENDERER, () => {
  for (const [language, templates] of Object.entries({
    rust: TEMPLATES,
    python: [...TEMPLATES, ...PYTHON_ONLY],
  })) {
    describe.skipIf(language === "python" && !PYTHON_VLLM)(`in ${language}`, () => {
      const all = [];

      test.each(templates)("gives the picker's ids with the template of %s", async (template) => {
        const folder = modelFolder(publishedTemplate(template));
        const [started, service] = await Promise.all([
          startRenderer(folder, { language }),
          loadTokenizer(folder),
        ]);
        await using renderer = started;
        const generated = generatedCases(Bun.hash.crc32(template), GENERATED).entries();
        const verdicts = await judge([...Object.entries(FIXED_CASES), ...generated], renderer, service);
        service.close();
        for (const each of verdicts)
          each.counts = language === "python" || !isDisputed(each.request, template);
        all.push(...verdicts);

        const counted = verdicts.filter(({ counts }) => counts);
        expect(differing(counted)).toEqual([]);
        expect(counted.length).toBeGreaterThan(35);
      });

      test("has judged over a thousand generated conversations", () => {
        const { generated, fixed } = Object.groupBy(all, ({ name }) =>
          name in FIXED_CASES ? "fixed" : "generated",
        );
        const counted = generated.filter(({ counts }) => counts);
        console.log(
          `${language}: fixed ${share(fixed)}, generated ${share(generated)}, undisputed ${share(counted)}`,
        );
        expect(counted.length).toBeGreaterThan(1000);
      });
    });
  }

  test("agrees on a real vocabulary, when both are given a template, its default arguments and a content format", async () => {
    const folder = modelFolder(publishedTemplate("llama3"), { tokenizer: "smollm2" });
    const settings = {
      chatTemplate: publishedTemplate("qwen3_5_think"),
      chatTemplateKwargs: { enable_thinking: false },
      contentFormat: "string",
    };
    const flags = Object.entries({
      "--chat-template": settings.chatTemplate,
      "--default-chat-template-kwargs": JSON.stringify(settings.chatTemplateKwargs),
      "--chat-template-content-format": settings.contentFormat,
    }).flat();
    await using renderer = await startRenderer(folder, { flags });
    const service = await loadTokenizer(folder, settings);
    const cases = Object.entries(FIXED_CASES).filter(([, request]) => !isDisputed(request));
    const verdicts = await judge(cases, renderer, service);
    service.close();
    expect(differing(verdicts)).toEqual([]);
    expect(verdicts.length).toBeGreaterThan(30);
  });
});
