import type { Gathered } from "../../../snapshot/gathered.ts";
import { type Check, type Fault, SKIP, specPath } from "../../check.ts";
import { kubectl, sh } from "../../shell.ts";
import { whenLoadFailed } from "./loading.ts";
import { nameToken, storeToken, tokenRef, usesHub } from "./source.ts";
import { enginesToken } from "./token-needed.ts";

const SECRET_FAULTS = ["EPP301", "EPP302", "EPP303"];

export const tokenAccepted: Check = {
  code: "EPP304",
  severity: "error",
  claim: "The Hub accepts the picker's token, or needs none",
  explanation:
    "The Hub answers 401 to a token that is wrong, revoked or expired, and to a request without one for a gated or private repository. The picker keeps serving, and every condition stays True. It is seen in this picker's report, inferred from the log of F5's, or found by --probe, which asks the Hub with the token.",
  run(gathered) {
    if (!usesHub(gathered)) return SKIP;
    const ref = tokenRef(gathered);
    return whenLoadFailed(gathered, ["bad_token", "no_token"], ({ reason, effect }) => {
      if (reason === "no_token") {
        return {
          ...(ref ? storeToken(gathered, ref) : giveToken(gathered)),
          message: `The Hub wants a token and the picker has none, ${effect}`,
          cause: ref ? undefined : "spec.tokenizer.hfTokenSecret is not set",
          // To a caller without a token, an alias looks like a private repository.
          causedBy: [...SECRET_FAULTS, "EPP306", "EPP311"],
        };
      }
      return {
        ...(ref ? storeToken(gathered, ref) : giveToken(gathered)),
        message: `The Hub refuses the token, ${effect}`,
        cause: ref && `The token in Secret ${ref.name}, key ${ref.key}, is wrong, revoked or expired`,
        causedBy: SECRET_FAULTS,
      };
    });
  },
};

function giveToken(gathered: Gathered): Pick<Fault, "path" | "fix"> {
  const path = specPath("tokenizer.hfTokenSecret");
  const existing = enginesToken(gathered);
  if (existing) return { path, fix: [nameToken(gathered, existing)] };
  const name = `${gathered.spec.poolRef.name}-hf-token`;
  const create = sh`${kubectl(gathered.namespace)} create secret generic ${name} --from-literal=token="\${HF_TOKEN:?}"`;
  return { path, fix: [create, nameToken(gathered, { name, key: "token" })] };
}
