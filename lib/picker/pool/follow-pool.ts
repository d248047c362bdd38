import { INFERENCE_POOL, type InferencePool } from "../../cluster/api/kinds.ts";
import type { KubeClient } from "../../cluster/kube/client.ts";
import { Informer } from "../../cluster/kube/informer.ts";
import { labelSelector, POD, type Pod } from "../../cluster/kube/objects.ts";
import type { Logger } from "../../core/log.ts";
import type { EndpointSpec } from "./endpoint.ts";
import { poolEndpoints } from "./pool-endpoints.ts";

export interface PoolAccess {
  client: KubeClient;
  namespace: string;
  name: string;
  logger: Logger;
  signal: AbortSignal;
}

interface FollowOptions extends PoolAccess {
  metricsPort: number | undefined;
  /** Gets undefined while the pool does not exist. */
  onEndpoints(endpoints: EndpointSpec[] | undefined): void;
}

/** Reports the pool's endpoints whenever they may have changed. While the API is away, the last report stands. */
export function followPool({
  client,
  namespace,
  name,
  metricsPort,
  logger,
  signal,
  onEndpoints,
}: FollowOptions): void {
  let pool: InferencePool | undefined;
  let pods: { selector: string; informer: Informer<Pod>; stop: AbortController } | undefined;

  function report(): void {
    if (pool && pods?.informer.synced) onEndpoints(poolEndpoints(pool, pods.informer.list(), metricsPort));
  }

  function onPool(): void {
    pool = pools.get({ namespace, name });
    const selector = pool && labelSelector(pool.spec.selector.matchLabels);
    if (selector !== pods?.selector) {
      pods?.stop.abort();
      pods = selector === undefined ? undefined : watchPods(selector);
    }
    if (pool) {
      report();
    } else {
      logger.warn(
        { namespace, pool: name },
        "the InferencePool does not exist; create it, and the picker turns ready",
      );
      onEndpoints(undefined);
    }
  }

  function watchPods(selector: string): typeof pods {
    const stop = new AbortController();
    const informer = new Informer(
      client,
      POD,
      { namespace, labelSelector: selector },
      { logger, onUpdate: report },
    );
    informer.start(AbortSignal.any([signal, stop.signal]));
    return { selector, informer, stop };
  }

  // The picker's Role names this one pool, which a list or watch may do only through a field selector.
  const scope = { namespace, fieldSelector: `metadata.name=${name}` };
  const pools = new Informer(client, INFERENCE_POOL, scope, { logger, onUpdate: onPool });
  pools.start(signal);
}
