import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { nameToken, storeToken, tokenRef } from "./source.ts";

export const tokenPresent: Check = {
  code: "EPP301",
  severity: "warning",
  claim: "The Hugging Face token's Secret exists, with its key",
  explanation:
    "A Secret or key that does not exist does not stop the pod: it starts without a token, and every download from a gated or private repository is refused. The pod reads the Secret only as it starts. The fix takes the token from $HF_TOKEN.",
  run(snapshot) {
    const ref = tokenRef(snapshot);
    if (!ref) return SKIP;
    const secret = snapshot.secret(ref.name);
    if (secret.state === "unreadable") return unknown(secret);
    if (secret.state === "missing") {
      return {
        ...storeToken(snapshot, ref),
        message:
          "The token's Secret does not exist, so the picker cannot download a gated or private tokenizer",
        evidence: [`there is no Secret ${ref.name} in namespace ${snapshot.namespace}`],
      };
    }
    const { keys } = secret.object;
    if (Object.hasOwn(keys, ref.key)) return PASS;
    const [other, ...more] = Object.keys(keys).filter(
      (key) => keys[key] === "token" || keys[key] === "padded",
    );
    const isMisnamed = other && more.length === 0 && snapshot.spec.tokenizer.hfTokenSecret;
    return {
      ...(isMisnamed
        ? {
            path: specPath("tokenizer.hfTokenSecret.key"),
            fix: [nameToken(snapshot, { ...ref, key: other })],
          }
        : storeToken(snapshot, ref)),
      message: `The token's Secret has no key "${ref.key}", so the picker cannot download a gated or private tokenizer`,
      evidence: [`the keys of Secret ${ref.name} are ${Object.keys(keys).join(", ") || "none"}`],
    };
  },
};
