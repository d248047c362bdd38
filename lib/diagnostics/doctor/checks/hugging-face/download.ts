import type { LoadReason } from "../../../../picker/tokenizer/load-failure.ts";
import { type Check, SKIP } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { whenLoadFailed } from "./loading.ts";
import { usesHub } from "./source.ts";

const OBSTACLES = {
  network: [
    "The picker cannot reach the Hub",
    "let its pods reach huggingface.co and *.hf.co, set HF_ENDPOINT to a mirror in spec.podTemplate, or use spec.tokenizer.source: local",
  ],
  rate_limited: [
    "The Hub's rate limit is spent",
    "set spec.tokenizer.hfTokenSecret for a higher limit, and spec.tokenizer.cacheClaim to download only once",
  ],
  unknown_revision: ["The repository has no such revision", "correct spec.tokenizer.revision, or remove it"],
  hub_error: ["The Hub answers with an error", "check the Hub's status, and the pod's HF_ENDPOINT"],
  offline: [
    "The picker is set to stay offline and has no copy",
    "remove HF_HUB_OFFLINE from spec.podTemplate, or fill the claim of spec.tokenizer.cacheClaim",
  ],
  no_library: [
    "The picker's image lacks the tokenizer library",
    "build the image from deploy/Dockerfile, for the node's architecture",
  ],
  crashed: ["The tokenizer's thread crashed", "restart the picker, and report it with its log"],
} satisfies Partial<Record<LoadReason, [cause: string, advice: string]>>;

export const download: Check = {
  code: "EPP308",
  severity: "error",
  claim: "Nothing else keeps the tokenizer from loading",
  explanation:
    "The picker downloads from huggingface.co, which redirects to hosts under hf.co, so an egress rule needs both. Anonymous downloads share a rate limit by IP address. A Hub that --probe cannot reach is not a finding, since the pod's network may differ.",
  run(snapshot) {
    if (!usesHub(snapshot) && snapshot.vendor === "f5") return SKIP;
    return whenLoadFailed(snapshot, Object.keys(OBSTACLES) as LoadReason[], ({ reason, effect }) => {
      const [cause, advice] = OBSTACLES[reason as keyof typeof OBSTACLES];
      return { message: `${cause}, ${effect}`, fix: [byHand(advice)] };
    });
  },
};
