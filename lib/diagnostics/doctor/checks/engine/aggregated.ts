import { ROLE_LABELS, roleOf } from "../../../../picker/engines/roles.ts";
import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { patch } from "../../shell.ts";
import { setLabel } from "./fixes.ts";
import { eachServer } from "./servers.ts";

export const aggregated: Check = {
  code: "EPP431",
  severity: "error",
  claim: "Every pod of an aggregated pool serves whole requests",
  explanation:
    "In aggregated mode the picker sends whole requests to any pod. An SGLang or Dynamo server that was started for prefill or for decode alone cannot answer one. A vLLM pod can, so its role is only a warning.",
  run(snapshot) {
    if (snapshot.spec.mode !== "aggregated") return SKIP;
    return eachServer(snapshot, (server) => {
      const { name, labels, settings } = server;
      const { label, prefill, decode } = roleOf(labels);
      const role = settings?.role;
      const isHalf = role?.value === "prefill" || (role?.value === "decode" && settings?.engine === "sglang");
      if (!isHalf && !(prefill && !decode)) return PASS;
      return {
        severity: isHalf && settings?.engine !== "vllm" ? "error" : "warning",
        path: specPath("mode"),
        message:
          "The pool is set up for separate prefill and decode, but the picker sends whole requests to every pod",
        evidence: [
          isHalf ? `${name} is started to ${role.value} (${role.from})` : `${name} is labelled ${label}`,
        ],
        fix: [
          // In that mode a pod with no label is taken to decode.
          ...(role?.value === "prefill" && !prefill ? setLabel(server, ROLE_LABELS[0], "prefill") : []),
          patch(snapshot.epp, { spec: { mode: "disaggregated" } }),
        ],
      };
    });
  },
};
