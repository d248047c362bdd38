import { describe, setDefaultTimeout, test } from "bun:test";
import { bundleOf, locate } from "./components.ts";
import { isIsolated } from "./network.ts";
import { TIMEOUT_MS } from "./process.ts";

export const CONTROL_PLANE = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"];
/** Stands for all that running Pods takes. */
export const PODS = "namespaces for pods";

export const skipped = [];

function howToGet(need) {
  if (need === PODS) return "use Linux with user namespaces, util-linux 2.38 or later and iproute2";
  return `put it on PATH, or ${bundleOf(need).advice}`;
}

/** A `describe` that needs real components. Without them it is skipped and named at the end, or fails in CI. */
export function suite(name, needs, body) {
  setDefaultTimeout(TIMEOUT_MS);
  const missing = needs.filter((need) => (need === PODS ? !isIsolated : !locate(need)));
  if (missing.length === 0) return describe(name, body);

  const steps = [...new Set(missing.map(howToGet))].join("; ");
  const message = `"${name}" needs ${missing.join(", ")}: ${steps}; then use "bun run test"`;
  if (process.env.CI === "true") {
    return test(name, () => {
      throw new Error(message);
    });
  }
  skipped.push(message);
  describe.skip(name, body);
}
