import { fromPip } from "../installers.ts";

// Hugging Face's TRL ships the chat templates of most open model families, gated ones too.
export default { provides: ["trl/chat_templates"], ...fromPip("trl-1.20", ["--no-deps", "trl==1.20.*"]) };
