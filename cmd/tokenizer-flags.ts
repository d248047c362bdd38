import { type RenderingSettings, rendering } from "../lib/cluster/api/tokenizer.ts";
import { CannotRun, messageOf } from "../lib/core/failure.ts";
import { validate } from "../lib/core/schema/validate.ts";

/** The flags of `serve`, `proxy` and `create` that say how the engine renders a chat. */
export interface RenderingFlags {
  revision?: string;
  chatTemplate?: string;
  defaultChatTemplateKwargs?: string;
  chatTemplateContentFormat?: string;
  tokenizerMode?: string;
  renderer?: string;
  renderTimeout?: string;
}

const FLAG_OF: Record<keyof RenderingSettings, string> = {
  revision: "--revision",
  chatTemplate: "--chat-template",
  chatTemplateKwargs: "--default-chat-template-kwargs",
  contentFormat: "--chat-template-content-format",
  mode: "--tokenizer-mode",
  renderer: "--renderer",
  renderTimeout: "--render-timeout",
};

/** Only the settings that were given. */
export async function renderingFrom(flags: RenderingFlags): Promise<RenderingSettings> {
  const given = Object.entries({
    revision: flags.revision,
    chatTemplate: flags.chatTemplate && (await readTemplate(flags.chatTemplate)),
    chatTemplateKwargs: flags.defaultChatTemplateKwargs && parseKwargs(flags.defaultChatTemplateKwargs),
    contentFormat: flags.chatTemplateContentFormat,
    mode: flags.tokenizerMode,
    renderer: flags.renderer,
    renderTimeout: flags.renderTimeout,
  });
  const checked = validate(rendering, Object.fromEntries(given.filter(([, value]) => value !== undefined)));
  if (checked.ok) return checked.value;
  const lines = checked.problems.map(
    ({ path, message }) => `${FLAG_OF[path[0] as keyof RenderingSettings]}: ${message}`,
  );
  throw new CannotRun(lines.join("\n"));
}

function readTemplate(file: string): Promise<string> {
  return Bun.file(file)
    .text()
    .catch((error) => {
      throw new CannotRun(
        `${FLAG_OF.chatTemplate}: ${messageOf(error)}; name a copy of the engine's template file`,
      );
    });
}

function parseKwargs(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new CannotRun(`${FLAG_OF.chatTemplateKwargs}: not JSON; use the form '{"enable_thinking": false}'`);
  }
}
