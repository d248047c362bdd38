// The settings with which a picker renders chats as its model servers do.
import { RENDER_ON_PODS, type RenderingSettings, rendering } from "../../cluster/api/tokenizer.ts";
import type { ModelServer } from "../workload/model-server.ts";
import { codeRenderingOf, type FollowedField } from "../workload/rendering-flags.ts";

interface InferredRendering {
  settings: RenderingSettings;
  sources: [field: string, value: string, from: string][];
  warnings: string[];
}

/** Whatever is `given` wins. The pods are asked to render only if the picker cannot do it, and they can. */
export function inferRendering(
  server: ModelServer | undefined,
  given: RenderingSettings = {},
): InferredRendering {
  const inferred: InferredRendering = { settings: given, sources: [], warnings: [] };
  if (!server || given.renderer) return inferred;

  const read: RenderingSettings = {};
  const obstacles = server.rendering.unfollowed.map((flag) => `the picker cannot follow ${flag}`);
  for (const [field, { value, from }] of Object.entries(server.rendering.given)) {
    if (given[field as FollowedField] !== undefined) continue;
    const checked = rendering.safeParse({ [field]: value });
    if (value === undefined) obstacles.push(from);
    else if (!checked.success) obstacles.push(`${from} has a value that is not understood`);
    else {
      Object.assign(read, checked.data);
      inferred.sources.push([`tokenizer.${field}`, shown(field, value), from]);
    }
  }
  inferred.settings = { ...read, ...given };

  const [obstacle = codeRenderingOf(server)] = obstacles;
  if (obstacle && server.rendering.servesRendering) {
    inferred.settings.renderer = RENDER_ON_PODS;
    inferred.sources.push(["tokenizer.renderer", RENDER_ON_PODS, obstacle]);
  } else if (obstacle) inferred.warnings.push(`the picker will not know the tokens of chats: ${obstacle}`);
  return inferred;
}

function shown(field: string, value: unknown): string {
  if (typeof value !== "string") return JSON.stringify(value);
  return field === "chatTemplate" ? `${value.length} characters` : value;
}
