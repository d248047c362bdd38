import { keyOf } from "../kube/objects.ts";
import type { Gathered } from "../snapshot/gathered.ts";
import { PICKER_CHECKS } from "./catalogue.ts";
import type { Diagnosis } from "./finding.ts";
import { judge } from "./judge.ts";

/** Every check on one picker. `connection` is the flags that aim a fix's kubectl at the same cluster. */
export function diagnose(gathered: Gathered, connection: readonly string[] = []): Diagnosis {
  const { epp, locate } = gathered;
  return judge(PICKER_CHECKS, gathered, { object: epp, pickers: [keyOf(epp.metadata)], locate, connection });
}
