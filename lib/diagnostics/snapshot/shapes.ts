// The types of the fields that are read from a manifest. No API server has vouched for a file.
// Nearly all are optional, because a Kustomize patch is only part of an object.
import { z } from "zod";
import { setSpec } from "../../controller/network-functions/schema.ts";
import { ALPHA_POOL } from "./kinds.ts";

const some = <S extends z.ZodRawShape>(shape: S) => z.looseObject(shape).partial();
const named = <S extends z.ZodRawShape>(shape: S) => some(shape).extend({ name: z.string() });

const text = z.string();
const texts = z.array(text);
const textMap = z.record(text, text);
const base64 = text.refine(
  (value) => z.base64().safeParse(value.replace(/[\r\n]/g, "")).success,
  "not base64; encode it, or move it to stringData",
);
const port = z.union([z.int(), text]);
const selector = some({
  matchLabels: textMap,
  matchExpressions: z.array(some({ key: text, operator: text, values: texts })),
});
const reference = named({
  group: text,
  kind: text,
  namespace: text,
  port: z.int(),
  sectionName: text,
  weight: z.int(),
});
const poolRef = some({ name: text, group: text, kind: text });
const keyRef = some({ name: text, key: text });

const variables = z.array(
  named({ value: text, valueFrom: some({ secretKeyRef: keyRef, configMapKeyRef: keyRef }) }),
);
const container = named({
  image: text,
  command: texts,
  args: texts,
  env: variables,
  envFrom: z.array(some({ secretRef: keyRef, configMapRef: keyRef })),
  ports: z.array(some({ name: text, containerPort: z.int() })),
  volumeMounts: z.array(some({ name: text, mountPath: text })),
});
const podSpec = some({ initContainers: z.array(container), volumes: z.array(named({})) }).extend({
  containers: z.array(container).default([]),
});
const template = some({ metadata: some({ labels: textMap }), spec: podSpec });
const workload = {
  spec: some({ replicas: z.int(), selector })
    .extend({ template: template.prefault({}) })
    .prefault({}),
};

const group = some({
  replicas: z.int(),
  leaderWorkerTemplate: some({ size: z.int(), leaderTemplate: template, workerTemplate: template }),
});
const dynamoService = some({
  envs: variables,
  labels: textMap,
  extraPodSpec: podSpec.extend({ mainContainer: container.partial().optional() }),
  frontendSidecar: container.extend({ envs: variables }).partial(),
});
const kserveStage = some({ labels: textMap, template: podSpec, worker: podSpec });

const rayGroup = some({ groupName: text, replicas: z.int(), template });
const rayCluster = some({ headGroupSpec: rayGroup, workerGroupSpecs: z.array(rayGroup) });
const stormRole = named({ replicas: z.int(), podGroupSize: z.int(), template });

const peers = z.array(some({ podSelector: selector, namespaceSelector: selector }));
const policyRules = z.array(
  some({ ports: z.array(some({ port, endPort: z.int() })), from: peers, to: peers }),
);

const conditions = z.array(named({ value: text }));
const routeRule = some({
  matches: z.array(some({ path: some({ value: text }), headers: conditions, queryParams: conditions })),
  filters: z.array(some({})),
  backendRefs: z.array(reference),
});
const route = {
  spec: some({ parentRefs: z.array(reference), hostnames: texts, rules: z.array(routeRule) }).optional(),
};

const rewriteRule = some({
  matches: z.array(some({ model: some({ type: text, value: text }) })),
  targets: z.array(some({ modelRewrite: text, weight: z.number() })),
});

const CONTENTS: Readonly<Record<string, z.ZodRawShape>> = {
  InferencePool: {
    apiVersion: text.refine(
      (version) => version !== ALPHA_POOL.apiVersion,
      "an F5EPP serves only pools of inference.networking.k8s.io/v1; convert this one",
    ),
    spec: z.looseObject({
      selector: z.looseObject({ matchLabels: textMap }),
      targetPorts: z.array(z.looseObject({ number: z.int() })).min(1),
      endpointPickerRef: named({
        group: text,
        kind: text,
        port: z.looseObject({ number: z.int() }),
        failureMode: z.enum(["FailOpen", "FailClose"]),
      }).optional(),
    }),
  },
  InferenceObjective: { spec: some({ poolRef, priority: z.int() }).optional() },
  InferenceModelRewrite: { spec: some({ poolRef, rules: z.array(rewriteRule) }).optional() },
  Deployment: workload,
  StatefulSet: workload,
  DaemonSet: workload,
  Job: workload,
  LeaderWorkerSet: { spec: group.optional() },
  DisaggregatedSet: { spec: some({ roles: z.array(named({ ...group.shape, spec: group })) }).optional() },
  DynamoGraphDeployment: {
    spec: some({
      env: variables,
      envs: variables,
      components: z.array(named({ type: text, podTemplate: template })),
      services: z.record(text, dynamoService),
    }).optional(),
  },
  LLMInferenceService: {
    spec: some({
      ...kserveStage.shape,
      prefill: kserveStage,
      model: some({ uri: text, name: text }),
    }).optional(),
  },
  RayCluster: { spec: rayCluster.optional() },
  RayClusterFleet: { spec: some({ template: some({ spec: rayCluster }) }).optional() },
  StormService: { spec: some({ template: some({ spec: some({ roles: z.array(stormRole) }) }) }).optional() },
  VLLMRuntime: {
    spec: some({
      model: some({ modelURL: text }),
      vllmConfig: some({ port: z.int(), extraArgs: texts, env: variables }),
    }).optional(),
  },
  Pod: { spec: podSpec.prefault({}) },
  Service: {
    spec: some({
      selector: textMap,
      ports: z.array(some({ name: text, port: z.int(), targetPort: port, appProtocol: text })),
    }).prefault({}),
  },
  ConfigMap: { data: textMap.optional() },
  Secret: { data: z.record(text, base64).optional(), stringData: textMap.optional() },
  HTTPRoute: route,
  AIGatewayRoute: route,
  Gateway: {
    spec: some({ gatewayClassName: text, listeners: z.array(named({ protocol: text })) }).optional(),
  },
  GatewayClass: { spec: some({ controllerName: text }).optional() },
  ReferenceGrant: { spec: some({ from: z.array(some({})), to: z.array(some({})) }).optional() },
  NetworkPolicy: {
    spec: some({
      podSelector: selector,
      policyTypes: texts,
      ingress: policyRules,
      egress: policyRules,
    }).optional(),
  },
  DestinationRule: { spec: some({ host: text }).optional() },
  NetworkFunctionReplicaSet: { spec: setSpec },
  CNEInstance: { spec: some({ eppNamespaces: texts }).optional() },
};

const metadata = named({
  namespace: text,
  labels: textMap,
  annotations: textMap,
  ownerReferences: z.array(some({})),
});
const shapes = new Map<string, z.ZodType>();

export function schemaFor(kind: string): z.ZodType {
  return shapes.getOrInsertComputed(kind, () =>
    z.looseObject({ apiVersion: text, metadata, ...CONTENTS[kind] }),
  );
}
