import type { KubeClient } from "../../cluster/kube/client.ts";
import { hasCode } from "../../cluster/kube/errors.ts";
import { CRD, isTrue, type KubeObject, NAMESPACE } from "../../cluster/kube/objects.ts";
import { CannotRun } from "../../core/failure.ts";
import type { Step } from "./plan.ts";

const ESTABLISH_TIMEOUT_MS = 30_000;

export interface Performed {
  outcome: "created" | "configured" | "unchanged" | "deleted";
  object: KubeObject;
}

export async function* perform(
  client: KubeClient,
  steps: readonly Step[],
  dryRun: boolean,
): AsyncGenerator<Performed> {
  const newNamespace = steps.find(({ kind }) => kind === NAMESPACE)?.object.metadata.name;
  for (const step of steps) {
    const { kind, object } = step;
    if (step.verb !== "apply") {
      if (step.verb === "delete" && !dryRun) await client.delete(kind, object).catch(unlessGone);
      yield { outcome: step.verb === "keep" ? "unchanged" : "deleted", object };
    } else if (dryRun && newNamespace && object.metadata.namespace === newNamespace) {
      // The server cannot judge an object in a namespace that it only pretended to create.
      yield { outcome: "created", object };
    } else {
      const applied = await client.apply(kind, object, { dryRun });
      if (kind === CRD && !dryRun) await established(client, object.metadata.name);
      yield { outcome: outcomeOf(step.live, applied), object: applied };
    }
  }
}

function outcomeOf(before: KubeObject | undefined, after: KubeObject): Performed["outcome"] {
  if (!before) return "created";
  // A dry run leaves the resourceVersion as it was, and a change of status moves it.
  const content = (object: KubeObject): object => ({
    ...object,
    metadata: object.metadata.labels,
    status: null,
  });
  return Bun.deepEquals(content(before), content(after)) ? "unchanged" : "configured";
}

function unlessGone(error: unknown): void {
  if (!hasCode(error, 404)) throw error;
}

/** Waits until the CRD is served, so that a `create` right after `install` succeeds. */
async function established(client: KubeClient, name: string): Promise<void> {
  const deadline = performance.now() + ESTABLISH_TIMEOUT_MS;
  while (!isTrue((await client.get(CRD, { name })).status?.conditions, "Established")) {
    if (performance.now() > deadline)
      throw new CannotRun(`the API server has not accepted the CRD; see "kubectl describe crd ${name}"`);
    await Bun.sleep(50);
  }
}
