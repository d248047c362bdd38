import { PORTS } from "../../../../cluster/api/names.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { pickerContainer } from "../../../snapshot/picker-pods.ts";
import { type Check, PASS, SKIP } from "../../check.ts";
import { apply, byHand, commentedOut } from "../../shell.ts";
import { poolRoutesOf } from "./gateways.ts";
import { networkPolicyFor } from "./picker-policy.ts";
import { judgeFlow } from "./reachability.ts";

const STRANGER = { namespace: "a-stranger", labels: {} };

export const pickerRestricted: Check = {
  code: "EPP290",
  severity: "info",
  claim: "Only gateways can ask the picker",
  explanation: `Whoever reaches port ${PORTS.extProc} can ask for picks and report failures, and so get pods ejected. A NetworkPolicy closes the port to other pods, and so does a picker that requires client certificates. The suggested policy is commented out, because one that misses a gateway's pods stops its traffic.`,
  run(snapshot) {
    const { deployment, networkPolicies, namespace, spec, source } = snapshot;
    if (source === "files" || deployment.state !== "found" || networkPolicies.state !== "found") return SKIP;
    const { template } = deployment.object.spec;
    if (pickerContainer(template.spec)?.env?.some(({ name }) => name === "EPP_CLIENT_CA_FILE")) return PASS;
    const local = { namespace, labels: template.metadata?.labels ?? {} };
    const flow = {
      local,
      remote: STRANGER,
      direction: "ingress",
      port: PORTS.extProc,
      portName: "grpc",
    } as const;
    if (judgeFlow(itemsOf(networkPolicies), flow).verdict !== "open") return PASS;

    const [parent] = poolRoutesOf(snapshot).flatMap(({ parents }) => parents);
    const gateway = objectOf(parent?.gateway)?.metadata;
    const policy = gateway && networkPolicyFor({ namespace, name: spec.poolRef.name }, gateway);
    return {
      message: "Any pod can ask the picker, and report false failures to it",
      evidence: [`no NetworkPolicy restricts port ${PORTS.extProc}`],
      fix: [
        byHand("Admit only the pods of the pool's gateways, and the picker's own, with a NetworkPolicy."),
        ...(policy ? [commentedOut(apply(policy))] : []),
      ],
    };
  },
};
