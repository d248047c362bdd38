import { pickerContainer } from "../../../snapshot/picker-pods.ts";
import { type Check, PASS, SKIP, unknown } from "../../check.ts";
import { newestPod, restartPicker, startedBefore } from "../secrets.ts";
import { isLoaded } from "./loading.ts";
import { tokenRef } from "./source.ts";

export const tokenCurrent: Check = {
  code: "EPP303",
  severity: "warning",
  claim: "The picker has the token that is in the Secret",
  explanation:
    "The token reaches the picker as a variable, which is set once, as the container starts. A Secret that is created or corrected later has no effect until a restart. Once the tokenizer has loaded, this is only a note.",
  causedBy: ["EPP301", "EPP302"],
  run(snapshot) {
    const [ref, picker] = [tokenRef(snapshot), newestPod(snapshot)];
    if (!ref || !picker) return SKIP;
    const secret = snapshot.secret(ref.name);
    if (secret.state !== "found") return secret.state === "missing" ? SKIP : unknown(secret);
    const evidence = startedBefore(secret.object, picker, pickerContainer(picker.pod.spec));
    if (!evidence) return PASS;
    // A restart is no cure if the Hub refuses the new token too.
    const { hub } = snapshot.probes;
    const isRefused = hub?.state === "answered" && hub.trouble;
    return {
      severity: isLoaded(snapshot) || isRefused ? "info" : "warning",
      message:
        "The token's Secret is newer than the picker's pod, so the picker does not have that token yet",
      evidence: [evidence],
      fix: [restartPicker(snapshot)],
    };
  },
};
