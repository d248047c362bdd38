// What `create` needs to know before it writes, from the cluster or from files.
import { F5EPP_KIND, INFERENCE_POOL, type InferencePool } from "../../cluster/api/kinds.ts";
import type { KubeClient, Ref } from "../../cluster/kube/client.ts";
import { CONFIG_MAP, displayName, type Kind, keyOf, labelSelector, POD } from "../../cluster/kube/objects.ts";
import { CannotRun, Invalid } from "../../core/failure.ts";
import { selects } from "../../core/labels.ts";
import { nearest, suggest } from "../../core/schema/problem.ts";
import { some } from "../../core/words.ts";
import { list, listWidest } from "../snapshot/cluster.ts";
import { implementationOf } from "../snapshot/gateway-implementations.ts";
import { Catalog, configMapsIn, itemsOf, objectOf } from "../snapshot/inventory.ts";
import { GATEWAY, GATEWAY_CLASS, HTTP_ROUTE } from "../snapshot/kinds.ts";
import { podsMatching } from "../snapshot/servers.ts";
import { JOB, topLevel, WORKLOAD_KINDS, workloadsOf } from "../workload/kinds.ts";
import type { WorkloadKind } from "../workload/workload.ts";
import { type Member, memberOf, partOf, type Source, takesRequests } from "./members.ts";
import type { GatewayFacts } from "./route.ts";

export interface WorkloadName {
  kind: string;
  name: string;
}

const SOURCE_KINDS: readonly WorkloadKind[] = WORKLOAD_KINDS.filter((kind) => kind !== JOB);

/** The kind that a word names, as kubectl would read it. */
export function sourceKind(word: string): WorkloadKind | undefined {
  const [name = ""] = word.toLowerCase().split(".");
  return SOURCE_KINDS.find(({ kind, plural, shortName }) =>
    [kind.toLowerCase(), plural, shortName].includes(name),
  );
}

export function adviceOnKinds(word: string): string {
  return suggest(
    word,
    SOURCE_KINDS.map(({ kind }) => kind.toLowerCase()),
  );
}

/** The namespace's workloads, and the Gateways with their routes, as far as the user may list them. */
export async function readCatalog(
  client: KubeClient,
  wanted: { workloads: boolean; gateway?: Ref },
): Promise<Catalog> {
  const namespace = client.defaultNamespace;
  const local: readonly Kind[] = wanted.workloads ? [...SOURCE_KINDS, CONFIG_MAP, POD] : [];
  const { gateway } = wanted;
  const listings = await Promise.all([
    ...local.map(async (kind) => [kind.kind, await list(client, kind, namespace)]),
    ...(gateway ? [GATEWAY, GATEWAY_CLASS, HTTP_ROUTE] : []).map(async (kind) => [
      kind.kind,
      await listWidest(client, kind, (kind === GATEWAY && gateway?.namespace) || namespace),
    ]),
  ]);
  return new Catalog({ source: "cluster", listings: Object.fromEntries(listings) });
}

/** The named workload, or else the only model server, and the others of its namespace. `namespace` is undefined for files. */
export function findWorkloads(
  catalog: Catalog,
  from: WorkloadName | undefined,
  namespace?: string,
): { source: Source; others: Member[] } {
  const objects = WORKLOAD_KINDS.flatMap((kind) => itemsOf(catalog.all(kind)));
  const isNamed = ({ object }: Pick<Member, "object">): boolean =>
    object.kind === from?.kind && object.metadata.name === from.name;
  const workloads = objects.flatMap(workloadsOf);
  // What an operator made of the named object is the same pods again, and so is the operator's own object.
  const made = workloads.some(isNamed) && !topLevel(workloads).some(isNamed);
  const members = (
    made ? workloads.filter((each) => isNamed(each) || !each.identity) : topLevel(workloads)
  ).map((workload) => {
    const where = workload.object.metadata.namespace ?? "";
    const [running] = workload.identity ? itemsOf(podsMatching(catalog, where, workload.identity)) : [];
    return memberOf(workload, configMapsIn(catalog, where), running);
  });

  const object = from ? members.find(isNamed)?.object : onlyServer(members);
  const [first, ...rest] = members.filter((member) => member.object === object);
  if (first) {
    const others = members.filter(
      (other) => other.object !== object && other.object.metadata.namespace === object?.metadata.namespace,
    );
    return { source: [first, ...rest], others };
  }
  const { kind = "", name = "" } = from ?? {};
  const read = catalog.all(sourceKind(kind) ?? POD);
  if (namespace && read.state === "unreadable")
    throw new CannotRun(`cannot find ${kind} ${name}: ${read.reason}`);
  const near = nearest(
    name,
    itemsOf(read).map(({ metadata }) => metadata.name),
  );
  const otherwise = namespace ? "choose another namespace with -n" : "check its kind and name";
  throw new Invalid(
    `no ${kind} ${name} in ${namespace ? `namespace ${namespace}` : "the files"}; ${near ? `did you mean ${near}?` : otherwise}`,
  );
}

/** One that only prefills is found again as the partner of the one that decodes. */
function onlyServer(members: readonly Member[]): Member["object"] {
  const servers = members.filter(takesRequests);
  const entries = servers.filter((member) => partOf(member) !== "prefill");
  const [only, ...more] = new Set((entries.length > 0 ? entries : servers).map(({ object }) => object));
  if (!only)
    throw new Invalid(
      "the files hold no workload that runs vLLM, SGLang or Dynamo; name one with --from, and give --engine",
    );
  if (more.length > 0)
    throw new Invalid(
      `the files hold several model servers: ${some([only, ...more].map(displayName))}; choose one with --from`,
    );
  return only;
}

/** Returns the pool of that name if it selects the source's pods, and throws if it selects others. */
export async function reusablePool(
  client: KubeClient,
  ref: Ref,
  source: Source,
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
  if (!pool || source.some(({ labels }) => selects(pool.spec.selector, labels))) return pool;
  throw new Invalid(
    `InferencePool ${ref.name} already exists, and selects ${labelSelector(pool.spec.selector.matchLabels)}, not the pods of ${displayName(source[0].object)}; choose another --pool`,
  );
}

/** `className` stands in for a Gateway that cannot be read. */
export function gatewayFacts(
  catalog: Catalog,
  ref: Ref,
  routeNamespace: string,
  className?: string,
): GatewayFacts {
  const { name, namespace = routeNamespace } = ref;
  const key = keyOf({ name, namespace });
  const read = catalog.get(GATEWAY, { name, namespace });
  const { gatewayClassName = className, listeners } = objectOf(read)?.spec ?? {};
  const controller = objectOf(catalog.get(GATEWAY_CLASS, { name: gatewayClassName ?? "" }))?.spec
    ?.controllerName;
  const isClosed =
    namespace !== routeNamespace &&
    listeners?.every(({ allowedRoutes }) => (allowedRoutes?.namespaces?.from ?? "Same") === "Same");
  const warnings = [
    read.state === "missing" &&
      `Gateway ${key} does not exist; for one in another namespace, write NAMESPACE/NAME`,
    read.state === "unreadable" &&
      !className &&
      `the class of Gateway ${key} is not known (${read.reason}); for GKE or NGINX, give --gateway-class`,
    isClosed && `Gateway ${key} takes routes only from its own namespace; set allowedRoutes on a listener`,
  ].filter((warning) => typeof warning === "string");
  return {
    implementation: implementationOf(gatewayClassName, controller),
    routes: itemsOf(catalog.all(HTTP_ROUTE)),
    warnings,
  };
}
