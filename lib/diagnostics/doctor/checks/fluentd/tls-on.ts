import { RENDER_FLAGS } from "../../../../controller/render/options.ts";
import { itemsOf } from "../../../snapshot/inventory.ts";
import { controllerWords } from "../../../snapshot/platform.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, SKIP, specPath } from "../../check.ts";
import { flagValue } from "../../flags.ts";
import { FLUENTD_PATH, fluentdOf, setFluentd, supplyCertificate } from "./forwarding.ts";

/** F5's platform provides one, and so does a controller that was given one. */
function lacksCertificate(snapshot: PickerSnapshot): boolean {
  const name = fluentdOf(snapshot)?.tls?.secretName;
  if (name) return snapshot.secret(name).state === "missing";
  const isProvided = itemsOf(snapshot.controllers).some((controller) =>
    flagValue(controllerWords(controller) ?? [], RENDER_FLAGS.fluentBitTlsSecret),
  );
  return snapshot.vendor !== "f5" && !isProvided;
}

export const tlsOn: Check = {
  code: "EPP501",
  severity: "error",
  claim: "Forwarding to fluentd has mutual TLS",
  explanation:
    "Forwarding needs mutual TLS. Without a tls block, or with tls.enabled false, the picker runs and reports healthy, and no line of its log is delivered.",
  run(snapshot) {
    const fluentd = fluentdOf(snapshot);
    if (!fluentd) return SKIP;
    if (fluentd.tls?.enabled) return PASS;
    return {
      path: specPath(`${FLUENTD_PATH}.tls`),
      message: "Forwarding to fluentd is on without mutual TLS, so no log is delivered",
      evidence: [fluentd.tls ? "tls.enabled is false" : "fluentd is enabled, and has no tls block"],
      fix: lacksCertificate(snapshot)
        ? supplyCertificate(snapshot, { enabled: true })
        : [setFluentd(snapshot, { tls: { enabled: true } })],
    };
  },
};
