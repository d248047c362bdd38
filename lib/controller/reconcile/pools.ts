import { CRD_NAME } from "../../cluster/api/crd.ts";
import { CNE_INSTANCE, type CNEInstance, F5EPP_KIND, INFERENCE_POOL } from "../../cluster/api/kinds.ts";
import { MANAGED_BY, MANAGER } from "../../cluster/api/names.ts";
import { keepsStatusOf, RECONCILED_ATTACHMENT_KINDS } from "../../cluster/api/objectives.ts";
import type { Ref } from "../../cluster/kube/client.ts";
import { Informer } from "../../cluster/kube/informer.ts";
import {
  type ConfigMap,
  CRD,
  DEPLOYMENT,
  type Deployment,
  type Kind,
  type KubeObject,
  keyOf,
  refOf,
} from "../../cluster/kube/objects.ts";
import { CHILD_KINDS, childName } from "../render/children.ts";
import { attachmentTask } from "./attachment.ts";
import { Caches } from "./cache.ts";
import { f5eppTask } from "./f5epp.ts";
import type { Reconciler, ReconcilerContext } from "./reconciler.ts";
import { foreignCrdReason, type NamespaceScope, namespacesToRead, outOfScopeReason } from "./scope.ts";
import { liveReader, type ObjectReader, poolOf } from "./snapshot.ts";
import { leftAlone, type Task } from "./task.ts";

/** The caches of one choice of namespaces. */
interface ScopedCaches {
  namespaces: NamespaceScope["namespaces"];
  caches: Caches;
  stop: AbortController;
}

/** The unit of work is a pool, with all that names it, so that two claimants of one never race. */
export class PoolReconciler implements Reconciler {
  readonly #context: ReconcilerContext;
  readonly #crd: Informer<KubeObject> | undefined;
  readonly #instances: Informer<CNEInstance>;
  #scoped: ScopedCaches;
  #started = false;

  constructor(context: ReconcilerContext) {
    const { client, logger, takeOver, namespaceScope } = context;
    this.#context = context;
    const options = { logger, onUpdate: (changed: unknown[]) => changed.length > 0 && this.#onScopeChange() };
    const ourCrd = { fieldSelector: `metadata.name=${CRD_NAME}` };
    this.#crd = takeOver ? undefined : new Informer(client, CRD, ourCrd, { ...options, trim: onlyMetadata });
    this.#instances = new Informer<CNEInstance>(client, CNE_INSTANCE, {}, { ...options, optional: true });
    this.#scoped = this.#follow(namespaceScope.namespaces);
  }

  get caches(): Caches {
    return this.#scoped.caches;
  }

  async start(): Promise<void> {
    await this.#crd?.sync();
    await this.#instances.sync();
    await this.caches.sync();
    this.#started = true;
    for (const informer of [this.#crd, this.#instances]) informer?.start(this.#context.signal);
    this.#startCaches();
  }

  tasks(key: string): Task[] | undefined {
    const { caches } = this;
    if (!caches.synced) return undefined;
    const { namespace } = refOf(key);
    const claimants = caches.inGroup(F5EPP_KIND, key);
    const poolExists = (name: string): boolean =>
      caches.get(INFERENCE_POOL, { namespace, name }) !== undefined;
    // Without permission to list pools, there is no telling whether one exists.
    const attachmentKinds = caches.isForbidden(INFERENCE_POOL, namespace)
      ? []
      : RECONCILED_ATTACHMENT_KINDS.filter((kind) => keepsStatusOf(kind, claimants.length > 0));
    const tasks = [
      ...claimants.map((epp) => f5eppTask(epp, claimants, this.#read, this.#context)),
      ...attachmentKinds.flatMap((kind) =>
        caches
          .inGroup(kind, key)
          .map((object) => attachmentTask(kind, object, poolExists, this.#context.takeOver)),
      ),
    ];
    const skipped =
      (this.#crd && foreignCrdReason(this.#crd.get({ name: CRD_NAME }))) ??
      outOfScopeReason(this.#instances.list(), namespace);
    return skipped ? leftAlone(tasks, skipped) : tasks;
  }

  /** The caches hold only labelled children, so only the server can say that a name is free. */
  readonly #read: ObjectReader = async <T extends KubeObject>(kind: Kind<T>, ref: Ref) => {
    const object = this.caches.get(kind, ref);
    return object ? { state: "found", object } : liveReader(this.#context.client)(kind, ref);
  };

  #follow(namespaces: NamespaceScope["namespaces"]): ScopedCaches {
    const { client, logger, enqueue } = this.#context;
    const caches = new Caches(client, { namespaces, logger, onChange: enqueue });
    caches.follow(F5EPP_KIND, { groupOf: (epp) => poolOf(epp).name, trim: withoutFieldSets });
    // The pools' CRD may come later; until then each F5EPP's status says that it is missing.
    caches.follow<KubeObject>(INFERENCE_POOL, {
      groupOf: ({ metadata }) => metadata.name,
      optional: true,
      trim: onlyMetadata,
    });
    for (const kind of RECONCILED_ATTACHMENT_KINDS)
      caches.follow(kind, {
        groupOf: ({ spec }) => spec?.poolRef?.name ?? "",
        optional: true,
        trim: withoutFieldSets,
      });
    for (const kind of CHILD_KINDS) {
      const suffix = childName(kind, "");
      caches.follow(kind, {
        labelSelector: `${MANAGED_BY}=${MANAGER}`,
        groupOf: ({ metadata: { name } }) =>
          name.endsWith(suffix) ? name.slice(0, -suffix.length) : undefined,
        trim: onlyWhatPlansRead,
      });
    }
    return { namespaces, caches, stop: new AbortController() };
  }

  #startCaches(): void {
    this.caches.start(AbortSignal.any([this.#context.signal, this.#scoped.stop.signal]));
  }

  /** The CRD or a CNEInstance has changed, and with it perhaps where we may write. */
  #onScopeChange(): void {
    const namespaces = namespacesToRead(this.#context.namespaceScope, this.#instances.list());
    if (namespaces !== this.#scoped.namespaces) {
      this.#scoped.stop.abort();
      this.#scoped = this.#follow(namespaces);
      if (this.#started) this.#startCaches();
    }
    for (const kind of [F5EPP_KIND, ...RECONCILED_ATTACHMENT_KINDS]) {
      for (const { metadata, spec } of this.caches.list(kind))
        this.#context.enqueue(keyOf({ namespace: metadata.namespace, name: spec?.poolRef?.name ?? "" }));
    }
  }
}

function onlyMetadata({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { ...metadata, annotations: undefined, managedFields: undefined } };
}

/** Keeps each field manager's name, and drops its field set to save memory. */
function withoutFieldSets<T extends KubeObject>(object: T): T {
  const managedFields = object.metadata.managedFields?.map(({ manager, subresource }) => ({
    manager,
    subresource,
  }));
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

/** Drift shows in a child's digest and in the fields that we own, so its content need not be kept. */
function onlyWhatPlansRead(child: KubeObject): KubeObject {
  const { apiVersion, kind, metadata, spec, status } = child as Deployment;
  const managedFields = metadata.managedFields?.filter(({ manager }) => manager === MANAGER);
  const rollout = kind === DEPLOYMENT.kind && { spec: { replicas: spec.replicas }, status };
  // A `configMapRef` may name the generated ConfigMap, which is then validated like any other.
  const { data } = child as ConfigMap;
  return { apiVersion, kind, metadata: { ...metadata, managedFields }, ...rollout, ...(data && { data }) };
}
