import { expect, test } from "bun:test";
import { text, user } from "../../../test/harness/chat.ts";
import { startHub } from "../../../test/harness/hub.ts";
import { A, pickerOver } from "../../../test/harness/picker.ts";
import { eventually, TIMEOUT_MS } from "../../../test/harness/process.ts";
import { byteTokenizer } from "../../../test/harness/tokenizers.ts";

const PAGE = `vllm:num_requests_waiting{model_name="org/base"} 0
vllm:lora_requests_info{max_lora="2",running_lora_adapters="org/sql",waiting_lora_adapters=""} 1
`;

test(
  "the base model's tokenizer serves its aliases, which share its cache, and its adapters, which do not",
  async () => {
    using stack = new DisposableStack();
    const hub = stack.adopt(startHub({ "org/base": { files: byteTokenizer() } }), ({ stop }) => stop());
    const config = { plugins: [{ type: "token-producer" }] };
    using picker = await pickerOver({ [A]: PAGE }, { config, env: hub.env() });
    await eventually(() => expect(picker.report().tokenizer.state).toBe("ready"));

    const seen = [];
    for (const model of ["org/base", "alias", "org/sql", "org/sql"]) {
      await picker.send([user(text("same"))], { model });
      const { level, cachedTokens } = picker.decisions()[0].prefix;
      seen.push(`${level} ${cachedTokens > 0 ? "warm" : "cold"}`);
    }
    expect(seen).toEqual(["tokens cold", "tokens warm", "tokens cold", "tokens warm"]);
    expect(picker.report().tokenizer.name).toBe("org/base");
  },
  TIMEOUT_MS,
);
