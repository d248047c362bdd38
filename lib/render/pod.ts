import type { F5EPPSpec } from "../api/f5epp.ts";
import {
  CONFIG_DIRECTORY,
  CONFIG_VOLUME,
  DRAIN_SECONDS,
  PICKER_CONTAINER,
  PICKER_ENV,
  PORTS,
  pickerName,
} from "../api/names.ts";
import { RESERVED_CONTAINER_FIELDS, RESERVED_ENV } from "../api/pod-template.ts";
import { POOL_CONFIG_FILE } from "../config/pool-config.ts";
import { PROCESS_CONFIG_FILE } from "../config/process-config.ts";
import type { PodTemplate } from "../kube/objects.ts";
import { type Checked, invalid, type Path, under, valid } from "../schema/problem.ts";
import { strategicMerge } from "./strategic-merge.ts";

const NON_ROOT_ID = 65532;

export interface PodInputs {
  image: string;
  configMap: string;
  /** Changes when the pods must restart to read their configuration again. */
  configDigest: string | undefined;
}

/** Named after the pool alone, so that the pool's next F5EPP can take over the Deployment. */
export function selectorFor(pool: string): Record<string, string> {
  return { app: pickerName(pool) };
}

/** The picker's pod template, with the user's patch on top. */
export function renderPod(spec: F5EPPSpec, inputs: PodInputs): Checked<PodTemplate> {
  const generated = generatePod(spec.poolRef.name, inputs);
  const merged = strategicMerge(generated, spec.podTemplate ?? {});
  if (!merged.ok) return invalid(under(["spec", "podTemplate"], merged.problems));

  // The schema refuses a reserved field that is set. This finds one that a directive took away.
  const after = reservedParts(merged.value);
  const problems = reservedParts(generated)
    .filter(({ value }, index) => !Bun.deepEquals(value, after[index]?.value))
    .map(({ path }) => ({
      path,
      message: "reserved for the controller; the patch must not remove or replace it",
    }));
  return problems.length > 0 ? invalid(under(["spec", "podTemplate"], problems)) : valid(merged.value);
}

function generatePod(pool: string, { image, configMap, configDigest }: PodInputs): PodTemplate {
  return {
    metadata: {
      labels: { ...selectorFor(pool), "app.kubernetes.io/component": "endpoint-picker" },
      annotations: {
        "kubectl.kubernetes.io/default-container": PICKER_CONTAINER,
        ...(configDigest && { "kubectl-epp/config-digest": configDigest }),
      },
    },
    spec: {
      serviceAccountName: pickerName(pool),
      enableServiceLinks: false,
      terminationGracePeriodSeconds: DRAIN_SECONDS + 10,
      securityContext: {
        runAsNonRoot: true,
        runAsUser: NON_ROOT_ID,
        runAsGroup: NON_ROOT_ID,
        seccompProfile: { type: "RuntimeDefault" },
      },
      containers: [
        {
          name: PICKER_CONTAINER,
          image,
          imagePullPolicy: "IfNotPresent",
          command: ["kubectl-epp"],
          args: ["serve"],
          env: [
            { name: PICKER_ENV.poolName, value: pool },
            { name: PICKER_ENV.poolNamespace, valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } },
            { name: PICKER_ENV.eppConfig, value: `${CONFIG_DIRECTORY}/${PROCESS_CONFIG_FILE}` },
            { name: PICKER_ENV.poolConfig, value: `${CONFIG_DIRECTORY}/${POOL_CONFIG_FILE}` },
          ],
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
          resources: { requests: { cpu: "100m", memory: "192Mi" } },
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ["ALL"] },
          },
          volumeMounts: [{ name: CONFIG_VOLUME, mountPath: CONFIG_DIRECTORY, readOnly: true }],
        },
      ],
      volumes: [{ name: CONFIG_VOLUME, configMap: { name: configMap } }],
    },
  };
}

function reservedParts({ metadata, spec }: PodTemplate): { path: Path; value: unknown }[] {
  const named = <T extends { name: string }>(list: T[] | undefined, name: string): T | undefined =>
    list?.find((item) => item.name === name);
  const container = named(spec?.containers, PICKER_CONTAINER);
  const inContainer = ["spec", "containers", PICKER_CONTAINER];
  return [
    { path: ["metadata", "labels", "app"], value: metadata?.labels?.app },
    { path: ["spec", "serviceAccountName"], value: spec?.serviceAccountName },
    { path: ["spec", "volumes", CONFIG_VOLUME], value: named(spec?.volumes, CONFIG_VOLUME) },
    {
      path: [...inContainer, "volumeMounts", CONFIG_VOLUME],
      value: named(container?.volumeMounts, CONFIG_VOLUME),
    },
    ...RESERVED_CONTAINER_FIELDS.map((field) => ({
      path: [...inContainer, field],
      value: container?.[field],
    })),
    ...RESERVED_ENV.map((name) => ({
      path: [...inContainer, "env", name],
      value: named(container?.env, name),
    })),
  ];
}
