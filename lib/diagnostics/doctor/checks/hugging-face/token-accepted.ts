import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, SKIP, specPath } from "../../check.ts";
import { whenLoadFailed } from "./loading.ts";
import { nameToken, storeOwnToken, storeToken, tokenRef, usesHub } from "./source.ts";
import { enginesToken } from "./token-needed.ts";

const SECRET_FAULTS = ["EPP301", "EPP302", "EPP303"];

export const tokenAccepted: Check = {
  code: "EPP304",
  severity: "error",
  claim: "The Hub accepts the picker's token, or needs none",
  explanation:
    "The Hub answers 401 to a token that is wrong, revoked or expired, and to a request without one for a gated or private repository. The picker keeps serving, and every condition stays True. It is seen in this picker's report, inferred from the log of F5's, or found by --probe, which asks the Hub with the token.",
  run(snapshot) {
    if (!usesHub(snapshot)) return SKIP;
    const ref = tokenRef(snapshot);
    return whenLoadFailed(snapshot, ["bad_token", "no_token"], ({ reason, effect }) => {
      if (reason === "no_token") {
        return {
          ...(ref ? storeToken(snapshot, ref) : giveToken(snapshot)),
          message: `The Hub wants a token and the picker has none, ${effect}`,
          cause: ref ? undefined : "spec.tokenizer.hfTokenSecret is not set",
          // To a caller without a token, an alias looks like a private repository.
          causedBy: [...SECRET_FAULTS, "EPP306", "EPP311"],
        };
      }
      return {
        ...(ref ? storeToken(snapshot, ref) : giveToken(snapshot)),
        message: `The Hub refuses the token, ${effect}`,
        cause: ref && `The token in Secret ${ref.name}, key ${ref.key}, is wrong, revoked or expired`,
        causedBy: SECRET_FAULTS,
      };
    });
  },
};

function giveToken(snapshot: PickerSnapshot): Pick<Fault, "path" | "fix"> {
  const path = specPath("tokenizer.hfTokenSecret");
  const existing = enginesToken(snapshot);
  return { path, fix: existing ? [nameToken(snapshot, existing)] : storeOwnToken(snapshot) };
}
