// What the new picker's pod must take from the old one, to serve as it did.
import { PICKER_CONTAINER } from "../../cluster/api/names.ts";
import { parseQuantity } from "../../core/quantity.ts";
import type { RoutingConfig } from "../../picker/config/load.ts";
import { DEFAULT_MEMORY_BYTES } from "../../picker/server/limits.ts";
import type { OldPicker } from "./old-picker.ts";

const ROLE_LABEL = "llm-d.ai/role";

export interface PodSettings {
  podTemplate: object | undefined;
  carriedOver: string[];
  trustsKvTransfer: boolean;
}

export function podSettingsOf(
  old: OldPicker,
  routing: RoutingConfig | undefined,
  poolYaml: string,
): PodSettings {
  // Queued bodies are held within the memory request.
  const memory = routing?.flowPolicy && parseQuantity(old.memory) > DEFAULT_MEMORY_BYTES && old.memory;
  // llm-d's coordinator sends each stage through the gateway: to a profile that a header names, or to a pool of one role.
  const trustsKvTransfer =
    /type: *["']?header-profile-handler/.test(poolYaml) ||
    /^(encode|prefill|decode)$/.test(old.pool.spec.selector.matchLabels[ROLE_LABEL] ?? "");
  const placement = Object.entries(old.placement).filter(([, value]) => Object.keys(value ?? {}).length > 0);
  const container = {
    name: PICKER_CONTAINER,
    ...(memory && { resources: { requests: { memory } } }),
    ...(trustsKvTransfer && { env: [{ name: "EPP_TRUST", value: "kv-transfer" }] }),
  };
  const carriedOver = [
    placement.length > 0 && `the pod's ${placement.map(([field]) => field).join(", ")}`,
    memory && `the memory request of ${memory}, which bounds the flow-control queue`,
    trustsKvTransfer &&
      "requests' kv_transfer_params, since a coordinator seems to call this pool; if clients call it instead, remove EPP_TRUST from the F5EPP",
  ].filter((line) => typeof line === "string");
  const spec = {
    ...Object.fromEntries(placement),
    ...((memory || trustsKvTransfer) && { containers: [container] }),
  };
  return { podTemplate: carriedOver.length > 0 ? { spec } : undefined, carriedOver, trustsKvTransfer };
}
