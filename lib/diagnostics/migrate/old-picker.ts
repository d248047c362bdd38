// What there is to know of the picker that is to be replaced, from its objects.
import { posix } from "node:path";
import { INFERENCE_POOL, type InferencePool } from "../../cluster/api/kinds.ts";
import { MANAGED_BY, MANAGER } from "../../cluster/api/names.ts";
import { type Attachment, appliesTo, POLICY_KINDS } from "../../cluster/api/objectives.ts";
import {
  CONFIG_MAP,
  type ConfigMap,
  type Container,
  DEPLOYMENT,
  type Deployment,
  displayName,
  groupOf,
  type Kind,
  type KubeObject,
  POD,
  type Pod,
  SERVICE,
  type Service,
} from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { type Labels, selects } from "../../core/labels.ts";
import { suggest } from "../../core/schema/problem.ts";
import { ENGINE_LABELS } from "../../picker/scheduler/plugins/sources/core-metrics-extractor.ts";
import { HTTP_ROUTE, type HttpRoute } from "../snapshot/kinds.ts";
import { type ModelServer, readModelServer } from "../workload/model-server.ts";

/** The two kinds agree in all that is read here. */
export const PICKER_WORKLOADS: readonly Kind<Deployment>[] = [
  DEPLOYMENT,
  { ...DEPLOYMENT, kind: "StatefulSet", plural: "statefulsets" },
];

export const CHART_DEFAULT_FILE = "default-plugins.yaml";

export interface OldPicker {
  pool: InferencePool;
  workload: KubeObject;
  replicas: number;
  isLlmD: boolean;
  /** By name, without the leading dashes. */
  flags: ReadonlyMap<string, string>;
  /** Only their names: a value may be a secret. */
  variables: string[];
  sidecars: string[];
  /** Its container's memory request. */
  memory?: string;
  placement: Pick<Pod["spec"], "nodeSelector" | "tolerations" | "priorityClassName">;
  /** Where it, or its tokenizer, gets a Hugging Face token. */
  tokenSecret?: { name?: string; key?: string };
  /** Its EndpointPickerConfig. Without one it runs on its defaults. */
  config?: { text: string; from: string };
  /** The engine, where the picker's settings or the pods' labels name it. */
  engine?: string;
  /** One of the pool's model servers, if any is known. */
  server?: ModelServer;
  routes: HttpRoute[];
  policies: Attachment[];
}

export function ofKind<T extends KubeObject>(
  objects: readonly KubeObject[],
  ...kinds: readonly Kind<T>[]
): T[] {
  return objects.filter((object): object is T =>
    kinds.some((kind) => kind.kind === object.kind && groupOf(kind) === groupOf(object)),
  );
}

/** The named pool, or the only one that does not already have a picker of ours. */
export function choosePool(objects: readonly KubeObject[], name: string | undefined): InferencePool {
  const pools = ofKind(objects, INFERENCE_POOL);
  const ours = objects
    .filter(({ kind }) => kind === "F5EPP")
    .map((epp) => (epp as Attachment).spec?.poolRef?.name);
  const [pool, another] = pools.filter(({ metadata }) =>
    name ? metadata.name === name : !ours.includes(metadata.name),
  );
  if (pool && !another) return pool;
  if (pools.length === 0)
    throw new Invalid(
      `found no InferencePool of ${INFERENCE_POOL.apiVersion}; choose its namespace with -n, or its manifests with -f. For model servers that have no pool, use "kubectl epp create --from"`,
    );
  const names = pools.map(({ metadata }) => metadata.name);
  throw new Invalid(
    `${name ? `no InferencePool ${name}` : "name the InferencePool to migrate"}; ${suggest(name ?? "", names)}`,
  );
}

/** The workload behind the Service that the pool names. */
export function pickerWorkload(objects: readonly KubeObject[], pool: InferencePool): Deployment {
  const name = pool.spec.endpointPickerRef?.name;
  const matchLabels = ofKind<Service>(objects, SERVICE).find(({ metadata }) => metadata.name === name)?.spec
    .selector;
  const workload = ofKind(objects, ...PICKER_WORKLOADS).find(({ metadata, spec }) =>
    matchLabels ? selects({ matchLabels }, spec.template.metadata?.labels ?? {}) : metadata.name === name,
  );
  if (!workload)
    throw new Invalid(
      `found no Deployment or StatefulSet behind the picker of ${displayName(pool)}, the Service ${name}; give its manifests or Helm values with -f`,
    );
  if (workload.metadata.labels?.[MANAGED_BY] === MANAGER)
    throw new Invalid(`${displayName(pool)} already has an F5EPP's picker; there is nothing to migrate`);
  return workload;
}

/** Go's flag packages take one dash or two, and a value after a space or "=". Early releases spelt `--configFile`. */
export function parseFlags(words: readonly string[]): Map<string, string> {
  const flags = new Map<string, string>();
  for (const [index, word] of words.entries()) {
    const [, name, value] = /^--?([a-zA-Z][\w.-]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (!name) continue;
    const next = words[index + 1];
    const following = next === undefined || /^--?[a-zA-Z]/.test(next) ? "true" : next;
    flags.set(
      name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`),
      value ?? following,
    );
  }
  return flags;
}

function flagsOf({ command = [], args = [] }: Container): Map<string, string> {
  return parseFlags([...command, ...args].map(String));
}

export function tokenSecretIn(
  env: readonly { name: string; valueFrom?: { secretKeyRef?: OldPicker["tokenSecret"] } }[],
): OldPicker["tokenSecret"] {
  return env.find(({ name }) => name === "HF_TOKEN")?.valueFrom?.secretKeyRef;
}

export function oldPickerIn(objects: readonly KubeObject[], pool: InferencePool): OldPicker {
  const { namespace } = pool.metadata;
  const local = objects.filter(({ metadata }) => (metadata.namespace ?? namespace) === namespace);
  const workload = pickerWorkload(local, pool);
  const { containers = [], nodeSelector, tolerations, priorityClassName } = workload.spec.template.spec ?? {};
  const container = containers.find((each) => flagsOf(each).has("pool-name"));
  if (!container)
    throw new Invalid(
      `no container of ${displayName(workload)} has --pool-name, so it is not llm-d's picker or upstream's; use "kubectl epp create"`,
    );

  const templates = [
    ...ofKind<Pod>(local, POD),
    ...ofKind(local, ...PICKER_WORKLOADS).map(({ spec }) => spec.template),
  ];
  const members = templates.filter(({ metadata }) => selects(pool.spec.selector, metadata?.labels ?? {}));
  const [server] = members.flatMap(({ spec }) => (spec && readModelServer(spec)) ?? []);
  const configMaps = ofKind<ConfigMap>(local, CONFIG_MAP);
  return {
    pool,
    workload,
    replicas: workload.spec.replicas ?? 1,
    isLlmD: container.image?.includes("llm-d") ?? false,
    flags: flagsOf(container),
    variables: (container.env ?? []).map(({ name }) => name),
    sidecars: containers.filter((each) => each !== container).map(({ name }) => name),
    tokenSecret: tokenSecretIn(containers.flatMap(({ env = [] }) => env)),
    memory: container.resources?.requests?.memory,
    placement: { nodeSelector, tolerations, priorityClassName },
    config: configOf(container, workload, configMaps),
    engine: labelledEngine(members[0]?.metadata?.labels) ?? chartEngine(workload, configMaps),
    server,
    routes: ofKind(objects, HTTP_ROUTE),
    policies: ofKind(local, ...POLICY_KINDS).filter((policy) => appliesTo(policy, pool.metadata)),
  };
}

function labelledEngine(labels: Labels = {}): string | undefined {
  return ENGINE_LABELS.map((key) => labels[key]).find(Boolean);
}

/** The charts write the model servers' type into their default configuration, even where another one is in use. */
function chartEngine(workload: Deployment, configMaps: readonly ConfigMap[]): string | undefined {
  const own = configMaps.find(({ metadata }) => metadata.name === workload.metadata.name);
  return /^\s*defaultEngine: "?([\w-]+)/m.exec(own?.data?.[CHART_DEFAULT_FILE] ?? "")?.[1];
}

function configOf(
  container: Container,
  workload: Deployment,
  configMaps: readonly ConfigMap[],
): OldPicker["config"] {
  const flags = flagsOf(container);
  const inline = flags.get("config-text");
  if (inline) return { text: inline, from: "--config-text" };
  const file = flags.get("config-file");
  if (!file) return undefined;

  for (const { name, mountPath, subPath = "" } of container.volumeMounts ?? []) {
    const source = workload.spec.template.spec?.volumes?.find((volume) => volume.name === name)?.configMap;
    const path = posix.join(subPath, posix.relative(mountPath, file));
    const key = source?.items?.find((item) => item.path === path)?.key ?? path;
    const text = configMaps.find(({ metadata }) => metadata.name === source?.name)?.data?.[key];
    if (typeof text === "string") return { text, from: `configmap/${source?.name}[${key}]` };
  }
  throw new Invalid(
    `cannot find ${file}, the configuration of ${displayName(workload)}, in a ConfigMap that it mounts; add that ConfigMap to the files, or create it`,
  );
}
