import { controllerOf, refOf } from "../../cluster/kube/objects.ts";
import { Caches } from "../reconcile/cache.ts";
import type { Reconciler, ReconcilerContext } from "../reconcile/reconciler.ts";
import type { Task } from "../reconcile/task.ts";
import { NETWORK_FUNCTION, NETWORK_FUNCTION_SET, type NetworkFunction } from "./kinds.ts";
import { setTask } from "./task.ts";

/** More scales a large set in fewer passes, but keeps other keys waiting for the worker longer. */
const WRITES_PER_PASS = 500;

/** The unit of work is one set, with the functions that it controls. */
export class SetReconciler implements Reconciler {
  readonly caches: Caches;
  readonly #context: ReconcilerContext;

  constructor(context: ReconcilerContext) {
    const { client, namespaceScope, logger, enqueue } = context;
    this.#context = context;
    this.caches = new Caches(client, { namespaces: namespaceScope.namespaces, logger, onChange: enqueue });
    this.caches.follow(NETWORK_FUNCTION_SET, { groupOf: ({ metadata }) => metadata.name });
    this.caches.follow(NETWORK_FUNCTION, { groupOf: setNameOf, trim: withoutProgram });
  }

  async start(): Promise<void> {
    await this.caches.sync();
    this.caches.start(this.#context.signal);
  }

  tasks(key: string): Task[] {
    const set = this.caches.get(NETWORK_FUNCTION_SET, refOf(key));
    const functions = this.caches.inGroup(NETWORK_FUNCTION, key);
    return set ? [setTask(set, functions, { ...this.#context, budget: WRITES_PER_PASS })] : [];
  }
}

function setNameOf(nf: NetworkFunction): string | undefined {
  const owner = controllerOf(nf);
  return owner?.kind === NETWORK_FUNCTION_SET.kind ? owner.name : undefined;
}

/** Drops `p4File` before caching, because it may hold a whole program. */
function withoutProgram(nf: NetworkFunction): NetworkFunction {
  const metadata = { ...nf.metadata, managedFields: undefined };
  return { ...nf, metadata, spec: { p4File: "", targetName: nf.spec?.targetName } };
}
