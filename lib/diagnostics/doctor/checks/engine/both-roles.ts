import { ROLE_LABELS, roleOf } from "../../../../picker/engines/roles.ts";
import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { byHand, patch } from "../../shell.ts";
import { type Server, serversOf } from "./servers.ts";

export const bothRoles: Check = {
  code: "EPP430",
  severity: "error",
  claim: "A disaggregated pool has prefill pods and decode pods",
  explanation: `The picker tells the two by the label ${ROLE_LABELS[0]}, or by Dynamo's component type; a pod without one only decodes. With no decode pod nothing is served, and with no prefill pod the mode has no effect. Which label F5's picker reads is not known, so there the engines' own flags count too.`,
  causedBy: ["EPP432"],
  run(snapshot) {
    const { spec, vendor, source, epp } = snapshot;
    const servers = serversOf(snapshot);
    if (spec.mode !== "disaggregated" || servers.length === 0) return SKIP;
    const does = (role: "prefill" | "decode", { labels, settings }: Server): boolean =>
      roleOf(labels)[role] ||
      (vendor === "f5" && (settings?.role.value === role || settings?.role.value === "either"));
    const lacking = (["decode", "prefill"] as const).find(
      (role) => !servers.some((server) => does(role, server)),
    );
    if (!lacking) return PASS;
    if (source === "files") return unknown(`the files hold no ${lacking} workload`);
    const relabel = byHand(`give the ${lacking} pods the pool's labels and ${ROLE_LABELS[0]}=${lacking}`);
    return {
      severity: lacking === "decode" ? "error" : "warning",
      inferred: vendor === "f5",
      path: specPath("mode"),
      message: `The pool has no ${lacking} pod, so ${lacking === "decode" ? "no request can be served" : "every prompt is computed on a decode pod"}`,
      evidence: servers.map(
        ({ name, labels }) => `${name} has the role ${roleOf(labels).label ?? "decode, for want of a label"}`,
      ),
      fix:
        lacking === "decode"
          ? [relabel]
          : [relabel, byHand("or, if there are to be none:"), patch(epp, { spec: { mode: "aggregated" } })],
    };
  },
};
