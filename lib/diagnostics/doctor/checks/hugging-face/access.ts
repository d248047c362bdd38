import { type Check, SKIP } from "../../check.ts";
import { byHand } from "../../shell.ts";
import { restartPicker } from "../secrets.ts";
import { whenLoadFailed } from "./loading.ts";
import { usesHub, wantedName } from "./source.ts";

export const access: Check = {
  code: "EPP305",
  severity: "error",
  claim: "The token may read the tokenizer's repository",
  explanation:
    "A valid token gets 403 when its account has not accepted a gated model's terms, when it is fine-grained and may not read gated repositories, or when an organisation has not approved it. An ungated copy of the same tokenizer, pinned in spec.tokenizer.name, avoids all three.",
  causedBy: ["EPP303"],
  run(snapshot) {
    if (!usesHub(snapshot)) return SKIP;
    const name = wantedName(snapshot) ?? "the model";
    return whenLoadFailed(snapshot, ["gated", "forbidden"], ({ reason, effect }) => ({
      message: `The token has no access to ${name}, ${effect}`,
      fix: [
        byHand(
          reason === "gated"
            ? `as the token's account, accept the terms on the page of ${name}, and let the token read gated repositories; then:`
            : `have the owner of ${name} approve the token; then:`,
        ),
        restartPicker(snapshot),
      ],
    }));
  },
};
