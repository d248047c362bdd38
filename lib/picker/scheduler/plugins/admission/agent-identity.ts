import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

/** Those of Claude Code, OpenCode and Codex. */
const SESSION_HEADERS = ["x-claude-code-session-id", "x-session-affinity", "session-id", "session_id"];

/** Makes each session of a coding agent a flow of its own. */
export const agentIdentity = definePlugin({
  type: "agent-identity",
  parameters: z.strictObject({ additionalSessionHeaders: z.array(z.string()).default([]) }),
  create({ additionalSessionHeaders }) {
    const names = [...additionalSessionHeaders.map((name) => name.toLowerCase()), ...SESSION_HEADERS];
    return { flowOf: (headers) => names.map((name) => headers[name]).find(Boolean) };
  },
});
