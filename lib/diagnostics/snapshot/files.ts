import { parseF5EPP } from "../../cluster/api/f5epp.ts";
import { F5EPP_KIND } from "../../cluster/api/kinds.ts";
import { groupOf, type Kind, type KubeObject, keyOf } from "../../cluster/kube/objects.ts";
import type { Located } from "../../cluster/manifest/yaml.ts";
import { NETWORK_FUNCTION_SET } from "../../controller/network-functions/kinds.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import { nearest, type Path } from "../../core/schema/problem.ts";
import { validate } from "../../core/schema/validate.ts";
import { found, type Inventory, inventoryOf, type Rejected } from "./inventory.ts";
import { ALL_KINDS, ALPHA_POOL, SECRET, UNNAMESPACED_KINDS } from "./kinds.ts";
import { noObservations, type Observations } from "./observations.ts";
import { barePickerConfigIn } from "./picker-configs.ts";
import { factsOfSecret } from "./secret-facts.ts";
import { schemaFor } from "./shapes.ts";

interface Manifests {
  inventory: Inventory;
  observations: Observations;
  warnings: string[];
}

const KINDS: readonly Kind[] = [...ALL_KINDS, SECRET, ALPHA_POOL, NETWORK_FUNCTION_SET];

/** What applying these manifests would create. What a server once added to them, such as status, is ignored. */
export function fromManifests(documents: readonly Located[], namespace: string | undefined): Manifests {
  const recognized = documents.flatMap((document) => {
    const kind = kindOf(document.value);
    return kind ? [{ document, kind, value: document.value as JsonObject }] : [];
  });
  const [only, other] = new Set(
    recognized.filter(({ kind }) => kind === F5EPP_KIND).map(({ value }) => metadataOf(value).namespace),
  );
  const fallback = namespace ?? (typeof only === "string" && !other ? only : "default");
  const hasF5EPP = recognized.some(({ kind }) => kind === F5EPP_KIND);

  const sources = new Map<KubeObject, Located>();
  const accepted = new Map<string, KubeObject>();
  const rejected = new Map<string, Rejected>();
  const warnings = documents.flatMap(unreadServer);
  for (const { document, kind, value } of recognized) {
    const { object, problems } = admit(kind, value, UNNAMESPACED_KINDS.includes(kind) ? undefined : fallback);
    const id = `${kind.kind} ${keyOf(object.metadata)}`;
    const earlier = accepted.get(id);
    sources.set(object, document);
    if (kind === ALPHA_POOL && !hasF5EPP) {
      warnings.push(
        `${document.locate([])}: ${id} is of ${ALPHA_POOL.apiVersion}, and only pools of v1 are checked`,
      );
      continue;
    }
    // During a migration a pool exists in both groups.
    if (kind === ALPHA_POOL || problems.length > 0)
      rejected.set(kind === ALPHA_POOL ? id : document.locate([]), { object, problems });
    else accepted.set(id, object);
    if (earlier && accepted.get(id) === object) {
      warnings.push(
        `${document.locate([])}: ${id} is also at ${sources.get(earlier)?.locate([])}, and only the later one is checked; if it is a patch, check Kustomize's output instead`,
      );
    }
  }

  const configs = documents.flatMap((document) => {
    const config = barePickerConfigIn(document);
    if (config) sources.set(config, document);
    return config ?? [];
  });

  const observations = noObservations();
  const objects = [...accepted.values()];
  for (const secret of objects.filter(({ kind }) => kind === SECRET.kind))
    observations.secrets[keyOf(secret.metadata)] = found(factsOfSecret(secret));
  const inventory: Inventory = {
    ...inventoryOf("files", ALL_KINDS, objects),
    rejected: [...rejected].filter(([id]) => !accepted.has(id)).map(([, each]) => each),
    standalone: [...objects.filter(({ kind }) => kind === NETWORK_FUNCTION_SET.kind), ...configs],
    locate: (object, path) => sources.get(object)?.locate(path),
  };
  return { inventory, observations, warnings };
}

/** A server in a kind that is not read must not pass for one that was checked. */
function unreadServer({ value, locate }: Located): string[] {
  if (!isObject(value) || typeof value.kind !== "string" || kindOf(value)) return [];
  return /"image":"[^"]*(vllm|sglang)/.test(JSON.stringify(value.spec ?? {}))
    ? [`${locate([])}: this ${value.kind} seems to run a model server, and that kind is not read`]
    : [];
}

function kindOf(value: unknown): Kind | undefined {
  if (!isObject(value)) return undefined;
  const { kind, apiVersion } = value;
  // A slip in either line of an F5EPP must be reported, and not passed over as some other kind.
  if (typeof kind !== "string") return apiVersion === F5EPP_KIND.apiVersion ? F5EPP_KIND : undefined;
  if (nearest(kind, [F5EPP_KIND.kind])) return F5EPP_KIND;
  // What SOPS encrypted is as unknown as a file that is absent.
  if (isObject(value.sops)) return undefined;
  const group = groupOf({ apiVersion: String(apiVersion) });
  return KINDS.find((known) => known.kind === kind && groupOf(known) === group);
}

function metadataOf({ metadata }: JsonObject): JsonObject {
  return isObject(metadata) ? metadata : {};
}

function admit(kind: Kind, { status: _, ...value }: JsonObject, fallback: string | undefined): Rejected {
  const {
    creationTimestamp: _created,
    uid: _uid,
    generation: _generation,
    managedFields: _owners,
    ...given
  } = metadataOf(value);
  const metadata = { ...given, namespace: fallback && (given.namespace || fallback) };
  const identity = { apiVersion: kind.apiVersion, kind: kind.kind };
  const stub = {
    ...identity,
    metadata: { name: String(given.name ?? ""), namespace: metadata.namespace?.toString() },
  };

  if (kind === F5EPP_KIND) {
    const whole = { ...value, metadata } as KubeObject;
    const isIdentified = Bun.deepEquals(
      {
        apiVersion: value.apiVersion,
        kind: value.kind,
        metadata: { name: given.name, namespace: metadata.namespace },
      },
      stub,
    );
    const parsed = isIdentified ? undefined : parseF5EPP(whole);
    return parsed?.ok === false
      ? { object: stub, problems: parsed.problems }
      : { object: whole, problems: [] };
  }
  const checked = validate(schemaFor(kind.kind), withoutNulls({ ...value, metadata }));
  if (checked.ok) return { object: checked.value as KubeObject, problems: [] };
  const problems = checked.problems.map(({ path, message }) => ({
    path,
    message: mayBeSecret(kind, path) ? message.replace(/, got [^;]*/, "") : message,
  }));
  // A pool of the alpha group differs in many fields, for that one reason.
  return { object: stub, problems: kind === ALPHA_POOL ? problems.slice(0, 1) : problems };
}

/** Whether an error must not quote the value: YAML reads a password of digits as a number, which is refused. */
function mayBeSecret(kind: Kind, path: Path): boolean {
  return kind === SECRET || path.some((step) => step === "env" || step === "args" || step === "command");
}

/** Templates often leave `env:` with nothing after it, which the API server reads as unset. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => (child === null ? [] : [[key, withoutNulls(child)]])),
  );
}
