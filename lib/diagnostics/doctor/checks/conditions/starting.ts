import { type Pod, typeMeta } from "../../../../cluster/kube/objects.ts";
import { excerpt } from "../../../../core/words.ts";
import { itemsOf, objectOf } from "../../../snapshot/inventory.ts";
import { CLAIM } from "../../../snapshot/kinds.ts";
import { pickerContainer, statusesOf } from "../../../snapshot/picker-pods.ts";
import { isReady } from "../../../snapshot/servers.ts";
import { type Check, PASS, SKIP, specPath, unknown } from "../../check.ts";
import { apply, byHand, editByHand, kubectl, patch, sh } from "../../shell.ts";
import { inAnyPod, withImpact } from "./pod-faults.ts";

export const podsAdmitted: Check = {
  code: "EPP130",
  severity: "error",
  claim: "The cluster admits the picker's pods",
  explanation:
    "A quota, a limit range, Pod Security or an admission webhook refuses the pods that the Deployment tries to create. spec.podTemplate can give them the resources or the security context that is demanded.",
  causedBy: ["EPP122"],
  run(snapshot) {
    const { deployment, source, epp } = snapshot;
    if (source === "files" || deployment.state === "missing") return SKIP;
    if (deployment.state === "unreadable") return unknown(deployment);
    const refusal = deployment.object.status?.conditions?.find(
      ({ type, status }) => type === "ReplicaFailure" && status === "True",
    );
    if (!refusal) return PASS;
    return withImpact(snapshot, {
      message: "The cluster refuses to create the picker's pods",
      evidence: [excerpt(refusal.message ?? "the Deployment has the condition ReplicaFailure", 500)],
      fix: editByHand(epp, "Lift that limit, or meet it in spec.podTemplate:"),
    });
  },
};

export const imagePulled: Check = {
  code: "EPP131",
  severity: "error",
  claim: "The picker's images can be pulled",
  explanation:
    "F5's image needs the registry's pull Secret in the pool's own namespace. kubectl-epp publishes no image: build it from deploy/Dockerfile, push or load it where the nodes find it, and name it with --picker-image.",
  run: inAnyPod(({ pod }, { vendor, namespace, secret, eventsOf }) => {
    const stuck = statusesOf(pod).find(({ state }) =>
      /ImagePull|ImageNeverPull|InvalidImageName/.test(state?.waiting?.reason ?? ""),
    );
    if (!stuck) return undefined;
    const { reason, message } = stuck.state?.waiting ?? {};
    const detail =
      eventsOf(pod).findLast((event) => event.message?.startsWith("Failed to pull"))?.message ?? message;
    const absent = pod.spec.imagePullSecrets?.find(({ name = "" }) => secret(name).state === "missing")?.name;
    const isOurs = vendor !== "f5" && stuck.name === pickerContainer(pod.spec)?.name;
    const advice = isOurs
      ? [
          byHand(
            "Build it in kubectl-epp's source, and push or load it for the nodes. --picker-image names another.",
          ),
          sh`docker build -f deploy/Dockerfile -t ${stuck.image ?? ""} .`,
        ]
      : [byHand(`Check the image's name, and that namespace ${namespace} has the registry's pull Secret.`)];
    return {
      message: `The image ${stuck.image} cannot be pulled`,
      evidence: [
        `container ${stuck.name} of ${pod.metadata.name}: ${reason}`,
        ...(detail ? [excerpt(detail)] : []),
      ],
      cause: absent && `the pull Secret ${absent} does not exist in namespace ${namespace}`,
      fix: absent
        ? [
            byHand("DOCKER_CONFIG_JSON names a file with the registry's credentials."),
            sh`${kubectl(namespace)} create secret generic ${absent} --type=kubernetes.io/dockerconfigjson --from-file=.dockerconfigjson="$DOCKER_CONFIG_JSON"`,
          ]
        : advice,
    };
  }),
};

export const claimBound: Check = {
  code: "EPP132",
  severity: "error",
  claim: "The tokenizer's cacheClaim is bound",
  explanation:
    "The controller never creates storage. While the PersistentVolumeClaim in spec.tokenizer.cacheClaim is missing or unbound, the picker's pod stays Pending. The claim only saves a download at each start, so doing without it is safe.",
  run(snapshot) {
    const { spec, epp, source, namespace } = snapshot;
    const name = spec.tokenizer.cacheClaim;
    if (!name) return SKIP;
    const claim = snapshot.claim(name);
    if (claim.state === "unreadable") return unknown(claim);
    const existing = objectOf(claim);
    if (source === "files" || existing?.status?.phase === "Bound") return PASS;
    const complaint = existing && snapshot.eventsOf(existing).at(-1)?.message;
    // A claim may wait for its first pod, and then whatever keeps that pod from a node is the cause.
    const isBlamed = itemsOf(snapshot.pickerPods).some(({ pod }) =>
      /PersistentVolumeClaim|persistent volumes/i.test(unschedulable(pod) ?? ""),
    );
    const storage = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    return withImpact(snapshot, {
      path: specPath("tokenizer.cacheClaim"),
      message: `PersistentVolumeClaim ${name} ${existing ? "is not bound" : "does not exist"}, so the picker's pod stays Pending`,
      evidence: [
        existing
          ? `its phase is ${existing.status?.phase ?? "Pending"}`
          : `namespace ${namespace} has no such claim`,
        ...(complaint ? [excerpt(complaint)] : []),
      ],
      causedBy: existing && !complaint && !isBlamed ? ["EPP10", "EPP111", "EPP12", "EPP130", "EPP133"] : [],
      fix: existing
        ? [
            byHand("Give the claim a storage class that can provision it, or do without the cache:"),
            patch(epp, { spec: { tokenizer: { cacheClaim: null } } }),
          ]
        : [apply({ ...typeMeta(CLAIM), metadata: { name, namespace }, spec: storage })],
    });
  },
};

function unschedulable({ status }: Pod): string | undefined {
  const refusal = status?.conditions?.find(
    ({ type, status }) => type === "PodScheduled" && status === "False",
  );
  return refusal && (refusal.message ?? refusal.reason ?? "Unschedulable");
}

export const scheduled: Check = {
  code: "EPP133",
  severity: "error",
  claim: "The picker's pods fit on a node",
  explanation:
    "The scheduler found no node for the pod. GPU nodes are usually tainted, and the others may be full. spec.podTemplate takes tolerations, a node selector and smaller requests.",
  run: inAnyPod(({ pod }, { epp }) => {
    const why = unschedulable(pod);
    if (!why) return undefined;
    return {
      message: "No node can take the picker's pod",
      evidence: [`${pod.metadata.name}: ${excerpt(why)}`],
      causedBy: /PersistentVolumeClaim|persistent volumes/i.test(why) ? ["EPP132"] : [],
      fix: editByHand(
        epp,
        "Make room on a node, or set tolerations, a nodeSelector or smaller requests in spec.podTemplate:",
      ),
    };
  }),
};

export const containersCreated: Check = {
  code: "EPP134",
  severity: "error",
  claim: "The picker's containers can be created",
  explanation:
    "The pod has a node, but the kubelet cannot mount one of its volumes or build a container's environment. Usually a Secret or ConfigMap that the pod names does not exist.",
  run: inAnyPod(({ pod }, { eventsOf, spec, epp }) => {
    if (isReady(pod)) return undefined;
    const waits = statusesOf(pod).flatMap(({ state }) => state?.waiting ?? []);
    const broken = waits.find(({ reason = "" }) => /^(CreateContainer|RunContainer)\w*Error$/.test(reason));
    const isCreating = waits.some(
      ({ reason }) => reason === "ContainerCreating" || reason === "PodInitializing",
    );
    const event = isCreating
      ? eventsOf(pod).findLast(({ reason = "" }) =>
          /^Failed(Mount|AttachVolume|CreatePodSandBox)$/.test(reason),
        )
      : undefined;
    const { reason, message = "" } = broken ?? event ?? {};
    if (!reason) return undefined;
    const certificate = spec.fluentBit?.output.fluentd?.tls?.secretName;
    return {
      message: "The picker's containers cannot be created",
      evidence: [`${pod.metadata.name}: ${reason}: ${excerpt(message)}`],
      causedBy: [
        "EPP122",
        "EPP132",
        "EPP604",
        ...(certificate && message.includes(certificate) ? ["EPP5"] : []),
      ],
      fix: editByHand(epp, "Create what the message names, or correct spec.podTemplate:"),
    };
  }),
};
