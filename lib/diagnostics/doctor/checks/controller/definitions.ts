import { F5EPP_KIND, INFERENCE_POOL } from "../../../../cluster/api/kinds.ts";
import { ATTACHMENT_KINDS } from "../../../../cluster/api/objectives.ts";
import { CRD, crdNameOf, type Kind, type KubeObject, typeMeta } from "../../../../cluster/kube/objects.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { ALPHA_POOL } from "../../../snapshot/kinds.ts";
import type { ClusterSnapshot, PickerSnapshot, Platform } from "../../../snapshot/snapshot.ts";
import { type Check, type Fault, PASS, SKIP, unknown } from "../../check.ts";
import { byHand, kubectl, kubectlEpp, sh } from "../../shell.ts";

const RELEASE = "v1.4.0";
const RELEASE_ANNOTATION = "inference.networking.k8s.io/bundle-version";
const MANIFESTS = `https://github.com/kubernetes-sigs/gateway-api-inference-extension/releases/download/${RELEASE}/manifests.yaml`;
const INSTALL_EXTENSION = [
  byHand("This sets the Inference Extension's CRDs for the whole cluster:"),
  sh`${kubectl()} apply -f ${MANIFESTS}`,
];

function definitionOf(kind: Kind): KubeObject {
  return { ...typeMeta(CRD), metadata: { name: crdNameOf(kind) } };
}

function servedVersions(crd: KubeObject): string[] {
  const { spec } = crd as { spec?: { versions?: { name: string; served?: boolean }[] } };
  return (spec?.versions ?? []).filter(({ served }) => served).map(({ name }) => name);
}

function notServed(kind: Kind, crd: KubeObject | undefined): string {
  return crd
    ? `CRD ${crd.metadata.name} serves only ${servedVersions(crd).join(", ")}`
    : `the cluster does not serve ${kind.plural} of ${kind.apiVersion}`;
}

export const f5eppDefined: Check<ClusterSnapshot> = {
  code: "EPP101",
  severity: "error",
  claim: "The cluster serves F5EPPs",
  explanation:
    "Without its CRD, applying an F5EPP fails with `no matches for kind`. BIG-IP Next for Kubernetes (BNK) brings the CRD from release 2.4. On any other cluster `kubectl epp install` adds it.",
  run({ source, epps, crd, cneInstances, others, unclaimedPools }) {
    if (source === "files") return SKIP;
    if (epps.state !== "missing") return PASS;
    const [bnk] = itemsOf(cneInstances);
    // A cluster may serve models with another picker, or with none.
    const isNeeded =
      bnk || others.length === 0 || unclaimedPools.some(({ service }) => service.state === "missing");
    return {
      object: definitionOf(F5EPP_KIND),
      severity: isNeeded ? "error" : "info",
      message: "The F5EPP CRD is not installed, so no picker can be described",
      evidence: [notServed(F5EPP_KIND, objectOf(crd(F5EPP_KIND)))],
      cause: bnk && `CNEInstance ${bnk.metadata.name} exists, so this BNK is probably older than 2.4`,
      inferred: Boolean(bnk),
      fix: [
        bnk
          ? byHand("Upgrade BIG-IP Next for Kubernetes to 2.4 or later.")
          : sh`${kubectlEpp()} install --crds-only`,
      ],
    };
  },
};

export const poolDefined: Check<Platform & Partial<Pick<PickerSnapshot, "pool">>> = {
  code: "EPP102",
  severity: "error",
  claim: "The cluster serves InferencePools of v1",
  explanation: `An F5EPP serves an InferencePool of ${INFERENCE_POOL.apiVersion}. Neither BNK nor kubectl-epp installs that CRD, and releases of the Inference Extension before v1.0.0 have it in another group. With eppNamespaces set and this CRD absent, BNK's controller exits as it starts.`,
  run({ source, crd, pool, cneInstances }) {
    if (source === "files") return SKIP;
    const definition = crd(INFERENCE_POOL);
    const isServed = definition.state === "found" && servedVersions(definition.object).includes("v1");
    if (isServed || pool?.state === "found" || (pool?.state === "missing" && !pool.kindMissing)) return PASS;
    if (definition.state === "unreadable" && pool?.state !== "missing") return unknown(definition);
    const stopsBnk = itemsOf(cneInstances).some(({ spec }) => spec?.eppNamespaces?.length);
    return {
      object: definitionOf(INFERENCE_POOL),
      message: "The InferencePool CRD is missing or of the wrong release, so no picker can start",
      consequence: stopsBnk
        ? "BNK's controller exits at boot without it, and then configures no data plane at all."
        : undefined,
      evidence: [notServed(INFERENCE_POOL, objectOf(definition))],
      cause: objectOf(crd(ALPHA_POOL)) && `only ${crdNameOf(ALPHA_POOL)}, from before v1.0.0, is installed`,
      fix: INSTALL_EXTENSION,
    };
  },
};

export const extensionRelease: Check = {
  code: "EPP103",
  severity: "warning",
  claim: `The Inference Extension's CRDs are of ${RELEASE}, as BNK expects`,
  explanation: `BNK is tested against the CRDs of ${RELEASE}; another release may have fields or conditions that it does not know. The release is read from each CRD's ${RELEASE_ANNOTATION} annotation. A later release is only noted, because people run BNK with one.`,
  run({ vendor, crd, source }) {
    if (vendor !== "f5" || source === "files") return SKIP;
    const reads = [INFERENCE_POOL, ...ATTACHMENT_KINDS].map(crd);
    const unread = reads.find(({ state }) => state === "unreadable");
    if (unread) return unknown(unread);
    const releases = reads
      .flatMap((read) => objectOf(read) ?? [])
      .map((object) => ({ object, release: object.metadata.annotations?.[RELEASE_ANNOTATION] ?? "" }));
    const others = releases.filter(
      ({ release }) => /^v\d+\.\d+\.\d+/.test(release) && !release.startsWith("v1.4."),
    );
    if (!others[0])
      return releases.some(({ release }) => release)
        ? PASS
        : unknown("the CRDs do not say which release they are from");
    const isOlder = others.some(({ release }) => /^v(0\.|1\.[0-3]\.)/.test(release));
    return {
      object: others[0].object,
      severity: isOlder ? "warning" : "info",
      message: `The Inference Extension's CRDs are ${isOlder ? "older" : "newer"} than BNK expects`,
      evidence: others.map(({ object, release }) => `${object.metadata.name} is from ${release}`),
      fix: isOlder
        ? INSTALL_EXTENSION
        : [byHand(`If BNK refuses a pool, an objective or a rewrite, go back to ${RELEASE}.`)],
    } satisfies Fault;
  },
};
