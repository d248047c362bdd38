import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { serversOf } from "../engine/servers.ts";
import { isLoaded } from "./loading.ts";
import { nameToken, type TokenRef, tokenRef, usesHub } from "./source.ts";

export const tokenNeeded: Check = {
  code: "EPP313",
  severity: "info",
  claim: "The picker has a token if the model servers have one",
  explanation:
    "Public repositories need no token, so having none is no fault. But model servers that are given one may be serving a gated model, whose tokenizer the picker cannot download without it.",
  causedBy: ["EPP304"],
  run(snapshot) {
    const theirs = enginesToken(snapshot);
    if (!theirs || !usesHub(snapshot)) return SKIP;
    const { hub } = snapshot.probes;
    if (tokenRef(snapshot) || isLoaded(snapshot) || (hub?.state === "answered" && !hub.trouble)) return PASS;
    return {
      inferred: true,
      path: specPath("tokenizer.hfTokenSecret"),
      message:
        "The model servers have a Hugging Face token and the picker has none, so a gated tokenizer would not load",
      evidence: [`the model servers read Secret ${theirs.name}, key ${theirs.key}`],
      fix: [nameToken(snapshot, theirs)],
    };
  },
};

export function enginesToken(snapshot: PickerSnapshot): TokenRef | undefined {
  const found = serversOf(snapshot)
    .map(({ settings }) => settings?.tokenSecret.value)
    .find((ref) => ref?.key);
  return found?.key ? { name: found.name, key: found.key } : undefined;
}
