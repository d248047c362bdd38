import type { Shape } from "../../../snapshot/secret-facts.ts";
import { type Check, PASS, SKIP, unknown } from "../../check.ts";
import { isLoaded } from "./loading.ts";
import { storeToken, tokenRef } from "./source.ts";

const FLAWS: Partial<Record<Shape, string>> = {
  empty: "is empty",
  base64: "is base64-encoded twice",
  wrapped: "has quotes or other text around it",
  placeholder: "is a placeholder that was never filled in",
  pem: "is a certificate or a key",
  padded: "has a newline or a space around it",
};

export const tokenShape: Check = {
  code: "EPP302",
  severity: "warning",
  claim: "The token is stored as it was issued",
  explanation:
    "Only the value's shape is examined, and never shown. A token that is empty, encoded twice, quoted or still a placeholder is refused, and a bad token breaks public downloads too. This picker strips the newline that echo adds; F5's may not. A value of an unknown shape passes, since a mirror has its own.",
  run(snapshot) {
    const ref = tokenRef(snapshot);
    const secret = ref && snapshot.secret(ref.name);
    if (secret?.state === "unreadable") return unknown(secret);
    const shape = ref && secret?.state === "found" ? secret.object.keys[ref.key] : undefined;
    if (!ref || !shape) return SKIP;
    const flaw = FLAWS[shape];
    if (!flaw || (shape === "padded" && (snapshot.vendor === "kubectl-epp" || isLoaded(snapshot))))
      return PASS;
    const mayWork = shape === "padded";
    return {
      ...storeToken(snapshot, ref),
      inferred: mayWork,
      message: `The Hugging Face token ${flaw}, so the Hub ${mayWork ? "may refuse" : "refuses"} the tokenizer's download`,
      evidence: [`key ${ref.key} of Secret ${ref.name} ${flaw}`],
    };
  },
};
