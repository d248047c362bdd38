// A bundle is what doctor read from a cluster, so that someone else can judge it later.
import { z } from "zod";
import {
  CONFIG_MAP,
  CRD,
  EVENT,
  type KubeObject,
  keyOf,
  POD,
  ROLE,
  ROLE_BINDING,
  SERVICE_ACCOUNT,
} from "../../cluster/kube/objects.ts";
import { Invalid } from "../../core/failure.ts";
import { isObject } from "../../core/json.ts";
import { formatProblem } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import { VERSION } from "../../core/version.ts";
import { POOL_CONFIG_FILE } from "../../picker/config/pool-config.ts";
import { PROCESS_CONFIG_FILE } from "../../picker/config/process-config.ts";
import { WORKLOAD_KINDS } from "../workload/kinds.ts";
import { type Inventory, itemsOf, objectOf } from "./inventory.ts";
import { AI_GATEWAY_ROUTE, GATEWAY, GATEWAY_CLASS, HTTP_ROUTE } from "./kinds.ts";
import { withNeededValues } from "./needed-values.ts";
import type { Observations } from "./observations.ts";
import { redactObject } from "./redact.ts";
import { matchesOf } from "./routes.ts";
import { schemaFor } from "./shapes.ts";
import type { ClusterSnapshot, PickerSnapshot, ServingSnapshot } from "./snapshot.ts";

export const BUNDLE_KIND = "DoctorBundle";
const FORMAT_VERSION = 1;

/** What a report rests on. */
export interface Evidence {
  inventory: Inventory;
  observations: Observations;
  now: Date;
  /** The pickers that were chosen by name or label, as `namespace/name`. Otherwise all were. */
  chosen?: readonly string[];
}

/** Of these, only objects that have to do with a picker are saved: the rest are other people's. */
const NARROWED = new Set(
  [
    POD,
    CONFIG_MAP,
    EVENT,
    HTTP_ROUTE,
    AI_GATEWAY_ROUTE,
    GATEWAY,
    GATEWAY_CLASS,
    SERVICE_ACCOUNT,
    ROLE,
    ROLE_BINDING,
    ...WORKLOAD_KINDS,
  ].map(({ kind }) => kind),
);

const reads = z.record(
  z.string(),
  z
    .looseObject({ state: z.enum(["found", "missing", "failed", "unreadable"]) })
    .refine(({ state, object }) => state !== "found" || (object ?? undefined) !== undefined, "has no object"),
);

const bundle = z.looseObject({
  createdAt: z.iso.datetime(),
  chosen: z.array(z.string()).optional(),
  listings: z.record(
    z.string(),
    z.looseObject({
      items: z.array(z.looseObject({ apiVersion: z.string(), kind: z.string() })),
      gap: z.string().optional(),
      complete: z.array(z.string()).optional(),
    }),
  ),
  observations: z.looseObject({ secrets: reads, logs: reads, pages: reads, reports: reads }),
});

export function toBundle(
  { inventory, observations, now, chosen }: Evidence,
  cluster: ClusterSnapshot,
  pickers: readonly PickerSnapshot[],
): object {
  const { controllers, f5Controllers, nginxControllers, f5CertManagers } = cluster;
  const related = new Set([
    ...[controllers, f5Controllers, nginxControllers, f5CertManagers].flatMap(itemsOf),
    ...pickers.flatMap(relatedToPicker),
    ...cluster.others.flatMap((serving) => relatedTo(serving)),
  ]);
  const namesakes = new Set(
    [...pickers, ...cluster.others]
      .flatMap(({ routes }) => itemsOf(routes).flatMap(({ parents }) => parents))
      .flatMap(({ ref, elsewhere }) => elsewhere.map((namespace) => keyOf({ namespace, name: ref.name }))),
  );
  const isRelated = (object: KubeObject): boolean =>
    related.has(object) || (object.kind === GATEWAY.kind && namesakes.has(keyOf(object.metadata)));
  const listings = Object.entries(inventory.listings).map(([kind, listing]) => {
    const items = listing.items.filter((object) => !NARROWED.has(kind) || isRelated(object));
    return [kind, { ...listing, items: items.map(withoutSchemas) }];
  });
  return {
    kind: BUNDLE_KIND,
    formatVersion: FORMAT_VERSION,
    createdBy: `kubectl-epp ${VERSION}`,
    createdAt: now.toISOString(),
    chosen,
    // A value that a check reads may hold a credential too, as a URL can.
    listings: redactObject(
      withNeededValues(Object.fromEntries(listings), [POOL_CONFIG_FILE, PROCESS_CONFIG_FILE]),
    ),
    observations: { ...observations, logs: redactObject(observations.logs) },
  };
}

export function isBundle(value: unknown): value is { formatVersion?: unknown } {
  return isObject(value) && value.kind === BUNDLE_KIND;
}

export function fromBundle(value: { formatVersion?: unknown }, file: string): Evidence {
  if (value.formatVersion !== FORMAT_VERSION) {
    throw new Invalid(
      `${file}: this version reads bundles of formatVersion ${FORMAT_VERSION} only; use the kubectl-epp that its createdBy names, or a later one`,
    );
  }
  function checked<S extends z.ZodType>(schema: S, input: unknown, part: string): z.output<S> {
    const result = validate(schema, input);
    if (result.ok) return result.value;
    throw new Invalid(
      `${file}: damaged bundle: ${part}${result.problems.slice(0, 1).map(formatProblem)}; make it again with --bundle`,
    );
  }
  const { createdAt, chosen, listings, observations } = checked(bundle, value, "");
  for (const [kind, listing] of Object.entries(listings))
    listing.items = listing.items.map((item) => checked(schemaFor(kind), item, `${kind} `) as typeof item);
  const inventory = { source: "cluster", listings } as unknown as Inventory;
  return {
    inventory,
    observations: observations as unknown as Observations,
    now: new Date(createdAt),
    chosen,
  };
}

function relatedToPicker(picker: PickerSnapshot): (KubeObject | undefined)[] {
  const own = [
    picker.epp,
    objectOf(picker.deployment),
    ...itemsOf(picker.pickerPods).map(({ pod }) => pod),
    objectOf(picker.claim(picker.spec.tokenizer.cacheClaim ?? "")),
  ];
  return [
    ...relatedTo(picker, own, picker.eventsOf),
    ...[picker.config, ...picker.children.values()].map((read) => objectOf<KubeObject>(read)),
  ];
}

function relatedTo(
  serving: ServingSnapshot,
  own: readonly (KubeObject | undefined)[] = [],
  eventsOf: PickerSnapshot["eventsOf"] = () => [],
): (KubeObject | undefined)[] {
  const routes = itemsOf(serving.routes);
  const objects = [
    ...own,
    serving.nearMiss?.object,
    ...itemsOf(serving.serverPods).map(({ pod }) => pod),
    ...itemsOf(serving.workloads).map(({ object }) => object),
  ].filter((object) => object !== undefined);
  // Pods name their ConfigMaps in many places, but always in a field called name.
  const names = new Set(
    JSON.stringify(objects)
      .matchAll(/"name":"([\w.-]+)"/g)
      .map(([, name = ""]) => name),
  );
  return [
    ...objects,
    ...objects.flatMap(eventsOf),
    ...[...names].map((name) => objectOf(serving.configMap(name))),
    ...serving.strayRoutes,
    ...routes.flatMap(({ route, attached, parents }) => [
      route,
      attached,
      ...matchesOf(route).map((match) => serving.winnerOf(match).route),
      ...parents.flatMap(({ gateway, gatewayClass }) => [objectOf(gateway), objectOf(gatewayClass)]),
    ]),
  ];
}

function withoutSchemas(object: KubeObject): KubeObject {
  if (object.kind !== CRD.kind) return object;
  return JSON.parse(JSON.stringify(object, (key, value) => (key === "schema" ? undefined : value)));
}
