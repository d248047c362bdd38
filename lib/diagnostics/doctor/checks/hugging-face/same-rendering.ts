import { RENDER_ON_PODS, type RenderingSettings } from "../../../../cluster/api/tokenizer.ts";
import { isObject } from "../../../../core/json.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type FollowedField, RENDERING_DEFAULTS } from "../../../workload/rendering-flags.ts";
import { type Check, type Fault, PASS, SKIP, specPath, type Verdict } from "../../check.ts";
import { byHand, on, type Shell, sh } from "../../shell.ts";
import { combine, eachKnownServer, type KnownServer, unsure } from "../engine/servers.ts";
import { askThePods, renderingOf, setRendering } from "./source.ts";

const NAMES: Record<FollowedField, string> = {
  revision: "revision of the tokenizer",
  chatTemplate: "chat template",
  chatTemplateKwargs: "set of default template arguments",
  contentFormat: "content format",
  mode: "tokenizer mode",
};
const CONSEQUENCE =
  "Requests are still served, but cache events stop matching a prompt at its first differing token.";

export const sameRendering: Check = {
  code: "EPP360",
  severity: "warning",
  claim: "The picker renders chats as the model servers do",
  explanation:
    "An engine's --chat-template, --default-chat-template-kwargs, --chat-template-content-format, --tokenizer-mode and --revision change the tokens of every chat, so spec.tokenizer must say the same. A template is compared by its text where it is given inline or mounted from a ConfigMap. A few other flags can be followed only by asking the engine, with spec.tokenizer.renderer. A different revision, or one of those flags, is only info, since most prompts may still agree.",
  causedBy: ["EPP30"],
  run(snapshot) {
    const settings = renderingOf(snapshot);
    if (!settings || settings.renderer) return SKIP;
    const fields = Object.keys(NAMES) as FollowedField[];
    return eachKnownServer(snapshot, (server) =>
      combine([
        ...fields.map((field) => compare(field, settings, server, snapshot)),
        unfollowed(server, snapshot),
      ]),
    );
  },
};

function compare(
  field: FollowedField,
  settings: RenderingSettings,
  server: KnownServer,
  snapshot: PickerSnapshot,
): Verdict {
  const { given, isComplete } = server.settings.rendering;
  const unset = RENDERING_DEFAULTS[field];
  const [ours, flag] = [settings[field] ?? unset, given[field]];
  const isUnset = Bun.deepEquals(ours, unset);
  const { source, name } = snapshot.spec.tokenizer;
  // A folder, or a pinned copy in another repository, has revisions of its own. A folder may hold the template.
  const isCopy =
    source === "local" || (name && !server.settings.tokenizer.value?.includes(name.split("/").at(-1) ?? ""));
  if (field === "revision" && isCopy) return PASS;
  if (field === "chatTemplate" && flag && isUnset && source === "local")
    return unsure(server, { from: `${flag.from}, and the picker's template is in its own folder` });
  if (!flag && (isUnset || !isComplete)) return PASS;
  if (flag && flag.value === undefined && (!isUnset || field !== "chatTemplate")) return unsure(server, flag);
  const theirs = flag ? flag.value : unset;
  if (Bun.deepEquals(normalized(ours), normalized(theirs))) return PASS;

  const shown = (value: unknown): string => (field === "chatTemplate" ? "its own" : JSON.stringify(value));
  const engines = flag?.value === undefined ? flag?.from : `${shown(theirs)} (${flag.from})`;
  return {
    severity: field === "revision" ? "info" : "warning",
    path: specPath(`tokenizer.${field}`),
    message: `The picker has another ${NAMES[field]} than the engine, so its tokens for a chat may differ`,
    consequence: CONSEQUENCE,
    evidence: [
      `${server.name}: ${engines ?? "no flag sets it"}`,
      `the picker: ${isUnset ? "not set" : shown(ours)}`,
    ],
    fix:
      theirs === undefined
        ? copyTemplate(server, snapshot)
        : setRendering(snapshot, { [field]: flag ? replacing(ours, theirs) : null }),
  };
}

/** Jinja ignores a template's last line break, which YAML adds or drops. */
function normalized(value: unknown): unknown {
  return typeof value === "string" ? value.replace(/\r\n/g, "\n").replace(/\n$/, "") : value;
}

/** A merge patch keeps the keys that it does not name. */
function replacing(old: unknown, wanted: unknown): unknown {
  if (!isObject(old) || !isObject(wanted)) return wanted;
  return { ...Object.fromEntries(Object.keys(old).map((key) => [key, null])), ...wanted };
}

function copyTemplate(server: KnownServer, snapshot: PickerSnapshot): Shell[] {
  const { container, line, rendering } = server.settings;
  if (rendering.servesRendering) return setRendering(snapshot, { renderer: RENDER_ON_PODS });
  const path = line.text("chat-template", "custom-jinja-template")?.value;
  const print = path ? [sh`${on(server.object, "exec")} -c ${container} -- cat ${path}`] : [];
  const where =
    snapshot.vendor === "f5" ? "chat_template.jinja of a local tokenizer" : "spec.tokenizer.chatTemplate";
  return [byHand(`put the text of the engine's template in ${where}`), ...print];
}

function unfollowed(server: KnownServer, snapshot: PickerSnapshot): Fault[] {
  const { unfollowed: flags } = server.settings.rendering;
  if (flags.length === 0) return [];
  return [
    {
      severity: "info",
      path: specPath("tokenizer.renderer"),
      message: "The engine has a setting that the picker cannot follow, so its tokens for some chats differ",
      consequence: CONSEQUENCE,
      evidence: [`${server.name} has ${flags.join(" and ")}`],
      fix: askThePods(snapshot),
    },
  ];
}
