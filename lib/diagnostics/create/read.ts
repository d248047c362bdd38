// What `create --from` needs to know of the cluster before it writes.
import { F5EPP_KIND, INFERENCE_POOL, type InferencePool } from "../../cluster/api/kinds.ts";
import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import {
  CONFIG_MAP,
  DEPLOYMENT,
  type Deployment,
  displayName,
  type Kind,
  keyOf,
  labelSelector,
} from "../../cluster/kube/objects.ts";
import { liveReader } from "../../controller/reconcile/snapshot.ts";
import { Invalid } from "../../core/failure.ts";
import { selects } from "../../core/labels.ts";
import { nearest } from "../../core/schema/problem.ts";
import { GATEWAY } from "../snapshot/kinds.ts";
import type { ConfigMaps } from "../workload/environment.ts";
import { readModelServer } from "../workload/model-server.ts";
import type { Member } from "./members.ts";

export interface WorkloadName {
  kind: "Deployment" | "StatefulSet";
  name: string;
}

/** The two kinds agree in all that is read here. */
const KINDS: Record<WorkloadName["kind"], Kind<Deployment>> = {
  Deployment: DEPLOYMENT,
  StatefulSet: { ...DEPLOYMENT, kind: "StatefulSet", plural: "statefulsets" },
};

/** The named workload, and the namespace's others of its kind. */
export async function readWorkloads(
  client: KubeClient,
  { kind, name }: WorkloadName,
): Promise<{ source: Member; others: Member[] }> {
  const namespace = client.defaultNamespace;
  const { items } = await client.list(KINDS[kind], { namespace });
  const source = items.find(({ metadata }) => metadata.name === name);
  if (!source) {
    const near = nearest(
      name,
      items.map(({ metadata }) => metadata.name),
    );
    throw new Invalid(
      `no ${kind} ${name} in namespace ${namespace}; ${near ? `did you mean ${near}?` : "choose another namespace with -n"}`,
    );
  }
  const configMaps = await configMapsOf(client, source);
  const member = (object: Deployment): Member => {
    const { metadata, spec: pod = { containers: [] } } = object.spec.template;
    const { selector } = object.spec;
    return {
      object,
      selector,
      labels: metadata?.labels ?? {},
      pod,
      server: readModelServer(pod, configMaps),
    };
  };
  return { source: member(source), others: items.filter((item) => item !== source).map(member) };
}

async function configMapsOf(client: KubeClient, { metadata, spec }: Deployment): Promise<ConfigMaps> {
  const names = (spec.template.spec?.containers ?? []).flatMap(({ env = [], envFrom = [] }) => [
    ...env.flatMap(({ valueFrom }) => valueFrom?.configMapKeyRef?.name ?? []),
    ...envFrom.flatMap(({ configMapRef }) => configMapRef?.name ?? []),
  ]);
  const read = async (name: string): Promise<[string, Record<string, string> | undefined]> => {
    const configMap = await liveReader(client)(CONFIG_MAP, { namespace: metadata.namespace, name });
    return [name, configMap.state === "found" ? (configMap.object.data ?? {}) : undefined];
  };
  const data = new Map(await Promise.all([...new Set(names)].map(read)));
  return (name) => data.get(name);
}

/** Returns the pool of that name if it selects the source's pods, and throws if it selects others. */
export async function reusablePool(
  client: KubeClient,
  ref: Ref,
  source: Member,
): Promise<InferencePool | undefined> {
  const [pool, { items: pickers }] = await Promise.all([
    client.find(INFERENCE_POOL, ref),
    client.list(F5EPP_KIND, { namespace: ref.namespace }),
  ]);
  const rival = pickers.find(({ spec }) => spec?.poolRef?.name === ref.name);
  if (rival)
    throw new Invalid(
      `F5EPP ${rival.metadata.name} already serves the pool ${ref.name}; change that one, or choose another --pool`,
    );
  if (!pool || selects(pool.spec.selector, source.labels)) return pool;
  throw new Invalid(
    `InferencePool ${ref.name} already exists, and selects ${labelSelector(pool.spec.selector.matchLabels)}, not the pods of ${displayName(source.object)}; choose another --pool`,
  );
}

/** Why the Gateway would not take a route from the client's namespace, as far as can be seen. */
export async function gatewayProblem(
  client: KubeClient,
  { name, namespace = client.defaultNamespace }: Ref,
): Promise<string | undefined> {
  const key = keyOf({ name, namespace });
  const gateway = await client.get(GATEWAY, { name, namespace }).catch((error) => {
    if (hasCode(error, 403, 404)) return error.code;
    throw error;
  });
  if (gateway === 404)
    return `Gateway ${key} does not exist; for one in another namespace, write NAMESPACE/NAME`;
  if (typeof gateway === "number" || namespace === client.defaultNamespace) return undefined;
  const isClosed = gateway.spec?.listeners?.every(
    ({ allowedRoutes }) => (allowedRoutes?.namespaces?.from ?? "Same") === "Same",
  );
  return isClosed
    ? `Gateway ${key} takes routes only from its own namespace; set allowedRoutes on a listener`
    : undefined;
}
