import type { KubeClient, WriteOptions } from "../../cluster/kube/client.ts";
import { ApiError, hasCode } from "../../cluster/kube/errors.ts";
import { displayName, type Kind, type KubeObject } from "../../cluster/kube/objects.ts";
import { Failure, Invalid, messageOf } from "../../core/failure.ts";

export type Planned = readonly [Kind, KubeObject];

/** Creates all of the objects or none. It never changes one that exists. */
export async function createAll(
  client: KubeClient,
  planned: readonly Planned[],
  options: WriteOptions,
): Promise<KubeObject[]> {
  // A dry run finds a taken name, a missing CRD or a missing permission before anything is stored.
  if (planned.length > 1 && !options.dryRun) await createAll(client, planned, { dryRun: true });

  const created: Planned[] = [];
  for (const [kind, object] of planned) {
    try {
      created.push([kind, await client.create(kind, object, options)]);
    } catch (thrown) {
      const error = withNextStep(thrown, object);
      if (planned.length === 1 || !(error instanceof Failure)) throw error;
      const left = options.dryRun ? [] : await undo(client, created);
      // Without an answer, the request may have been carried out.
      if (!options.dryRun && !(thrown instanceof ApiError)) left.push(`${displayName(object)} may exist`);
      error.message += `\n${left.length > 0 ? left.join("\n") : "nothing was created"}`;
      throw error;
    }
  }
  return created.map(([, object]) => object);
}

/** Why the cluster would not take an object, such as a policy that its gateway's release lacks. */
export function refusalOf(client: KubeClient, [kind, object]: Planned): Promise<string | undefined> {
  return client.create(kind, object, { dryRun: true }).then(
    () => undefined,
    (error) => {
      if (hasCode(error, 400, 404, 422)) return messageOf(error);
      throw withNextStep(error, object);
    },
  );
}

/** Returns a line for each object that is still there. */
async function undo(client: KubeClient, created: readonly Planned[]): Promise<string[]> {
  const left: string[] = [];
  for (const [kind, object] of created.toReversed()) {
    await client.delete(kind, object).catch((error) => {
      if (!hasCode(error, 404))
        left.push(`${displayName(object)} was created, and could not be removed: ${messageOf(error)}`);
    });
  }
  return left;
}

function withNextStep(error: unknown, { kind, metadata }: KubeObject): unknown {
  if (hasCode(error, 409))
    return new Invalid(
      `${error.message}; change it with "kubectl edit ${kind.toLowerCase()} ${metadata.name}"`,
    );
  if (hasCode(error, 404) && !error.kindMissing)
    return new Invalid(`${error.message}; create it, or choose another with -n`);
  return error;
}
