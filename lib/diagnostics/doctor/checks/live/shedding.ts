import { percent } from "../../../../core/words.ts";
import { objectOf } from "../../../snapshot/inventory.ts";
import type { PickerSnapshot } from "../../../snapshot/snapshot.ts";
import { type Check, PASS, type Verdict } from "../../check.ts";
import { byHand, on, type Shell, sh } from "../../shell.ts";
import { serversOf } from "../engine/servers.ts";
import { noEvidence } from "../signals.ts";
import { sampled } from "./balance.ts";

/** The kvCacheUtilThreshold that F5's controller generates. */
const FULL = 0.99;

export const shedding: Check = {
  code: "EPP806",
  severity: "warning",
  claim: "No request is turned away for lack of capacity",
  explanation:
    "A saturated pool refuses requests of negative priority, and with flow control a full queue refuses any. It is a warning while the pool is saturated, and a note when requests were shed earlier. For F5's picker it is inferred when every pod that was asked has a full KV cache.",
  causedBy: ["EPP401", "EPP404", "EPP405", "EPP411", "EPP801"],
  run(snapshot) {
    const report = objectOf(snapshot.report);
    if (!report) return fromOutside(snapshot);
    const { shed, routed, queued } = report.requests;
    if (shed === 0) return PASS;
    const isNow = report.saturation >= 1;
    return {
      severity: isNow ? "warning" : "info",
      message: isNow
        ? "The pool is saturated, and the picker turns requests away"
        : "The picker has turned requests away, though the pool has room now",
      evidence: [
        `${shed} of ${shed + routed} requests were shed since the picker started; saturation is ${percent(report.saturation)}, with ${queued} queued`,
      ],
      fix: addCapacity(snapshot),
    };
  },
};

function fromOutside(snapshot: PickerSnapshot): Verdict {
  const pods = sampled(snapshot).filter(({ kvUsage }) => kvUsage !== undefined);
  if (pods.length === 0 || snapshot.vendor !== "f5") return noEvidence(snapshot);
  if (pods.some(({ kvUsage = 0 }) => kvUsage < FULL)) return PASS;
  return {
    inferred: true,
    message: "The pool looks saturated, so requests of negative priority are turned away",
    evidence: pods.map(({ name, kvUsage = 0 }) => `${name} uses ${percent(kvUsage)} of its KV cache`),
    fix: addCapacity(snapshot),
  };
}

function addCapacity(snapshot: PickerSnapshot): Shell[] {
  const [only, ...more] = serversOf(snapshot);
  const advice = byHand("add model servers, or raise the thresholds of the utilization-detector plugin");
  if (only?.object.kind !== "Deployment" || more.length > 0) return [advice];
  return [advice, sh`${on(only.object, "scale")} --replicas="\${REPLICAS:?}"`];
}
