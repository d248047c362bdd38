// The pods of AIBrix's StormService.
import type { KubeObject, PodTemplate } from "../../cluster/kube/objects.ts";
import { POD_GROUP_INDEX_LABEL, type Workload, type WorkloadKind, withLabels } from "./workload.ts";

interface StormService extends KubeObject {
  spec?: {
    replicas?: number;
    template?: {
      spec?: { roles?: { name: string; replicas?: number; podGroupSize?: number; template?: PodTemplate }[] };
    };
  };
}

/** AIBrix's gateway routes to the pods that have it. */
export const AIBRIX_MODEL_LABEL = "model.aibrix.ai/name";

const RUN_TIME_LABEL =
  /^(roleset-name|role-template-hash|storm-service-revision)$|^stormservice\.orchestration\.aibrix\.ai\//;

export const STORM_SERVICE: WorkloadKind = {
  apiVersion: "orchestration.aibrix.ai/v1alpha1",
  kind: "StormService",
  plural: "stormservices",
  workloadsOf: (object: StormService) =>
    (object.spec?.template?.spec?.roles ?? []).flatMap((role, index) => {
      const identity = { "storm-service-name": object.metadata.name, "role-name": role.name };
      const ranks = (role.podGroupSize ?? 1) > 1 ? (["leader", "worker"] as const) : [undefined];
      return ranks.map(
        (rank): Workload => ({
          object,
          part: rank ? `${role.name} ${rank}` : role.name,
          rank,
          template: withLabels(role.template, {
            ...identity,
            ...(rank === "leader" && { [POD_GROUP_INDEX_LABEL]: "0" }),
          }),
          path: ["spec", "template", "spec", "roles", index, "template"],
          replicas: object.spec?.replicas === 0 ? 0 : role.replicas,
          identity,
          mayHave: (key, value) =>
            key === POD_GROUP_INDEX_LABEL ? rank === "worker" && value !== "0" : RUN_TIME_LABEL.test(key),
        }),
      );
    }),
};
