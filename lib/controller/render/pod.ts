import type { F5EPPSpec } from "../../cluster/api/f5epp.ts";
import {
  CONFIG_DIRECTORY,
  CONFIG_VOLUME,
  DRAIN_SECONDS,
  PICKER_CONTAINER,
  PICKER_ENV,
  PORTS,
  pickerName,
} from "../../cluster/api/names.ts";
import type { Container, PodTemplate } from "../../cluster/kube/objects.ts";
import { type Checked, invalid, under } from "../../core/schema/problem.ts";
import { POOL_CONFIG_FILE } from "../../picker/config/pool-config.ts";
import { PROCESS_CONFIG_FILE } from "../../picker/config/process-config.ts";
import { baselineProblems } from "./baseline.ts";
import {
  fromField,
  MEMORY_ENV,
  NON_ROOT_ID,
  ownContainer,
  POD_SECURITY,
  type PodPart,
  type PodSpec,
} from "./container.ts";
import { fluentBitPart } from "./fluent-bit.ts";
import type { RenderOptions } from "./options.ts";
import { reservedProblems } from "./reserved.ts";
import { certificatePart, shimPart } from "./shim.ts";
import { strategicMerge } from "./strategic-merge.ts";
import { tokenizerPart } from "./tokenizer.ts";

interface MountedConfig {
  name: string;
  /** Changes when the pods must restart to read their configuration again. */
  digest: string | undefined;
}

/** Named after the pool alone, so that the pool's next F5EPP can take over the Deployment. */
export function selectorFor(pool: string): Record<string, string> {
  return { app: pickerName(pool) };
}

/** The picker's pod template, with the user's patch on top. */
export function renderPod(
  spec: F5EPPSpec,
  options: RenderOptions,
  config: MountedConfig,
  owner: string | undefined,
): Checked<PodTemplate> {
  const generated = generatePod(spec, options, config, owner);
  const merged = strategicMerge(generated, spec.podTemplate ?? {});
  const problems = merged.ok ? reservedProblems(generated, merged.value) : merged.problems;
  if (merged.ok && !options.allowPrivilegedPods) problems.push(...baselineProblems(merged.value));
  return problems.length > 0 ? invalid(under(["spec", "podTemplate"], problems)) : merged;
}

function generatePod(
  spec: F5EPPSpec,
  options: RenderOptions,
  config: MountedConfig,
  owner: string | undefined,
): PodTemplate {
  const pool = spec.poolRef.name;
  const parts = [
    configPart(pool, config),
    electionPart(spec, owner),
    tokenizerPart(spec.tokenizer),
    certificatePart(options),
    shimPart(pool, options),
    fluentBitPart(spec.fluentBit, options),
  ];
  const initContainers = parts.flatMap((part) => part.initContainers ?? []);
  // OnRootMismatch spares a claim that also holds model weights a walk over every file at each start.
  const claimAccess = { fsGroup: NON_ROOT_ID, fsGroupChangePolicy: "OnRootMismatch" };
  // A sidecar's image may run as root unless it is told otherwise.
  const ids = {
    runAsUser: NON_ROOT_ID,
    runAsGroup: NON_ROOT_ID,
    ...(spec.tokenizer.cacheClaim && claimAccess),
  };
  return {
    metadata: {
      labels: { ...selectorFor(pool), "app.kubernetes.io/component": "endpoint-picker" },
      annotations: Object.assign(
        { "kubectl.kubernetes.io/default-container": PICKER_CONTAINER },
        ...parts.map((part) => part.annotations),
      ),
    },
    spec: {
      serviceAccountName: pickerName(pool),
      enableServiceLinks: false,
      terminationGracePeriodSeconds: DRAIN_SECONDS + 10,
      securityContext: { ...POD_SECURITY, ...(!options.openshift && ids) },
      ...placement(spec),
      ...(initContainers.length > 0 && { initContainers }),
      containers: [
        pickerContainer(options.pickerImage, parts),
        ...parts.flatMap((part) => part.containers ?? []),
      ],
      volumes: parts.flatMap((part) => part.volumes ?? []),
    },
  };
}

function pickerContainer(image: string, parts: readonly PodPart[]): Container {
  return ownContainer({
    name: PICKER_CONTAINER,
    image,
    args: ["serve", ...parts.flatMap(({ picker }) => picker?.args ?? [])],
    env: [...parts.flatMap(({ picker }) => picker?.env ?? []), MEMORY_ENV],
    ports: [
      { name: "grpc", containerPort: PORTS.extProc },
      { name: "grpc-health", containerPort: PORTS.health },
      { name: "http-metrics", containerPort: PORTS.metrics },
    ],
    readinessProbe: {
      grpc: { port: PORTS.health, service: "readiness" },
      periodSeconds: 2,
      timeoutSeconds: 2,
    },
    livenessProbe: {
      grpc: { port: PORTS.health, service: "liveness" },
      periodSeconds: 10,
      timeoutSeconds: 5,
    },
    resources: { requests: { cpu: "100m", memory: "512Mi" } },
    volumeMounts: parts.flatMap(({ picker }) => picker?.volumeMounts ?? []),
  });
}

function configPart(pool: string, { name, digest }: MountedConfig): PodPart {
  return {
    picker: {
      env: [
        { name: PICKER_ENV.poolName, value: pool },
        fromField(PICKER_ENV.poolNamespace, "metadata.namespace"),
        { name: PICKER_ENV.eppConfig, value: `${CONFIG_DIRECTORY}/${PROCESS_CONFIG_FILE}` },
        { name: PICKER_ENV.poolConfig, value: `${CONFIG_DIRECTORY}/${POOL_CONFIG_FILE}` },
      ],
      volumeMounts: [{ name: CONFIG_VOLUME, mountPath: CONFIG_DIRECTORY, readOnly: true }],
    },
    volumes: [{ name: CONFIG_VOLUME, configMap: { name } }],
    annotations: digest ? { "kubectl-epp/config-digest": digest } : {},
  };
}

/** `owner` is the F5EPP as `NAME/UID`, with which the Lease is to be deleted. */
function electionPart({ replicas }: F5EPPSpec, owner: string | undefined): PodPart {
  if (replicas === 1) return {};
  const env = [fromField("EPP_POD_NAME", "metadata.name"), fromField("EPP_POD_IP", "status.podIP")];
  if (owner) env.push({ name: "EPP_OWNER", value: owner });
  return { picker: { args: ["--leader-elect"], env } };
}

/**
 * A standby belongs on another node. But a claim may be ReadWriteOnce, which admits any number of pods on one
 * node and none elsewhere, and then a rollout's new pod must join the old one.
 */
function placement({ poolRef, replicas, tokenizer }: F5EPPSpec): Pick<PodSpec, "affinity"> {
  const labelSelector = { matchLabels: selectorFor(poolRef.name) };
  const preference = {
    preferredDuringSchedulingIgnoredDuringExecution: [
      { weight: 100, podAffinityTerm: { labelSelector, topologyKey: "kubernetes.io/hostname" } },
    ],
  };
  if (tokenizer.cacheClaim) return { affinity: { podAffinity: preference } };
  return replicas > 1 ? { affinity: { podAntiAffinity: preference } } : {};
}
