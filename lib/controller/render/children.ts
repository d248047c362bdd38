import { type F5EPP, parseF5EPP } from "../../cluster/api/f5epp.ts";
import { configMapName, MANAGED_BY, MANAGER, PORTS, pickerName } from "../../cluster/api/names.ts";
import type { F5EPPStatus } from "../../cluster/api/status.ts";
import {
  CONFIG_MAP,
  DEPLOYMENT,
  groupOf,
  type Kind,
  type KubeObject,
  ROLE,
  ROLE_BINDING,
  SERVICE,
  SERVICE_ACCOUNT,
  typeMeta,
} from "../../cluster/kube/objects.ts";
import { digest } from "../../core/json.ts";
import { type Checked, invalid, type Problem, valid } from "../../core/schema/problem.ts";
import { renderConfigFiles } from "./config-files.ts";
import type { RenderOptions } from "./options.ts";
import { renderPod, selectorFor } from "./pod.ts";
import { pickerRules } from "./role.ts";
import { SHIM_SERVICE_PORT } from "./shim.ts";
import { warningsAbout } from "./warnings.ts";

/** In the order of creation: a pod needs the first four to start. */
export const CHILD_KINDS: readonly Kind[] = [
  SERVICE_ACCOUNT,
  ROLE,
  ROLE_BINDING,
  CONFIG_MAP,
  SERVICE,
  DEPLOYMENT,
];

/** On every child: a digest of the rest of it, which changes even when a field is only taken away. */
export const DIGEST_ANNOTATION = "kubectl-epp/digest";
const POOL_LABEL = "kubectl-epp/pool";

/** A picker is ready seconds after its image is pulled. Past this a rollout shows as stalled, and goes on trying. */
const PROGRESS_DEADLINE_SECONDS = 120;

const MAX_POOL_NAME = 63 - pickerName("").length;

export type { RenderOptions };

export interface Rendered {
  epp: F5EPP;
  children: KubeObject[];
  resolved: F5EPPStatus["resolved"];
  refs: F5EPPStatus["refs"];
  warnings: Problem[];
}

export function childName(kind: Kind, pool: string): string {
  return kind === CONFIG_MAP ? configMapName(pool) : pickerName(pool);
}

/** Validates an F5EPP by every rule, including those that a CRD cannot hold, and builds its children. */
export function renderF5EPP(input: unknown, options: RenderOptions): Checked<Rendered> {
  const parsed = parseF5EPP(input);
  if (!parsed.ok) return parsed;
  const { metadata, spec } = parsed.value;
  const epp = {
    ...parsed.value,
    metadata: { ...metadata, namespace: metadata.namespace ?? options.namespace },
  };
  const pool = spec.poolRef.name;
  const name = pickerName(pool);
  if (pool.length > MAX_POOL_NAME || !/^[a-z][^.]*$/.test(pool)) {
    const message = `"${name}" cannot name a Service; use a pool whose name starts with a letter, has no dots and at most ${MAX_POOL_NAME} characters`;
    return invalid([{ path: ["spec", "poolRef", "name"], message }]);
  }

  const supplied = spec.eppConfig?.configMapRef?.name;
  const configMap = supplied ?? configMapName(pool);
  const files = supplied ? valid(undefined) : renderConfigFiles(spec);
  if (!files.ok) return files;
  const pod = renderPod(
    spec,
    options,
    { name: configMap, digest: files.value && digest(files.value) },
    metadata.uid && `${metadata.name}/${metadata.uid}`,
  );
  if (!pod.ok) return pod;

  const children = [
    child(epp, SERVICE_ACCOUNT, {}),
    child(epp, ROLE, { rules: pickerRules(pool, spec.replicas) }),
    child(epp, ROLE_BINDING, {
      roleRef: { apiGroup: groupOf(ROLE), kind: ROLE.kind, name },
      subjects: [{ kind: SERVICE_ACCOUNT.kind, name, namespace: epp.metadata.namespace }],
    }),
    ...(files.value ? [child(epp, CONFIG_MAP, { data: files.value })] : []),
    child(epp, SERVICE, {
      spec: {
        selector: selectorFor(pool),
        // Meshes infer the protocol from the name and appProtocol, and gRPC breaks if they take it for TCP.
        ports: [
          { name: "grpc", port: PORTS.extProc, targetPort: "grpc", appProtocol: "http2" },
          { name: "grpc-health", port: PORTS.health, targetPort: "grpc-health", appProtocol: "http2" },
          { name: "http-metrics", port: PORTS.metrics, targetPort: "http-metrics", appProtocol: "http" },
          ...(options.pickerShim ? [SHIM_SERVICE_PORT] : []),
        ],
      },
    }),
    child(epp, DEPLOYMENT, {
      spec: {
        replicas: spec.replicas,
        selector: { matchLabels: selectorFor(pool) },
        strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
        progressDeadlineSeconds: PROGRESS_DEADLINE_SECONDS,
        template: pod.value,
      },
    }),
  ];
  const refs = { configMap, deployment: name, service: name };
  const warnings = warningsAbout(spec, options, pod.value);
  return valid({ epp, children, resolved: resolvedSettings(epp), refs, warnings });
}

function child<T extends KubeObject>(
  epp: F5EPP,
  kind: Kind<T>,
  content: Omit<T, keyof KubeObject>,
): KubeObject {
  const { apiVersion, metadata, spec } = epp;
  const { name, namespace, uid } = metadata;
  const pool = spec.poolRef.name;
  const own = {
    name: childName(kind, pool),
    namespace,
    labels: { [MANAGED_BY]: MANAGER, [POOL_LABEL]: pool },
    // An F5EPP that exists only in a file has no uid to refer to.
    ...(uid && {
      ownerReferences: [
        { apiVersion, kind: epp.kind, name, uid, controller: true, blockOwnerDeletion: true },
      ],
    }),
  };
  const annotations = { [DIGEST_ANNOTATION]: digest([own, content]) };
  return { ...typeMeta(kind), metadata: { ...own, annotations }, ...content };
}

function resolvedSettings({ spec }: F5EPP): F5EPPStatus["resolved"] {
  const { engine, mode, tokenizer, eppConfig, natsURL, blockSize } = spec;
  return {
    engine,
    mode,
    ...(tokenizer.name && { model: tokenizer.name }),
    modelSource: tokenizer.name ? "Spec" : "Discovered",
    configSource: eppConfig?.configMapRef ? "OperatorSupplied" : eppConfig?.config ? "Merged" : "Generated",
    ...(natsURL && { natsURL }),
    blockSize,
  };
}
