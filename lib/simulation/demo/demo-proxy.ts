import { SILENT } from "../../core/log.ts";
import type { EndpointSpec } from "../../picker/pool/endpoint.ts";
import type { Picker } from "../../picker/router/picker.ts";
import { listenProxy } from "../../picker/server/proxy/listener.ts";
import { type ModelPoolOptions, ModelPools } from "../../picker/server/proxy/model-pools.ts";
import { SMALL_MODEL } from "../simulator/engine.ts";

export interface DemoProxy {
  picker: Picker;
  /** Resolves once the proxy listens. */
  url: Promise<string>;
  close(graceMs: number): Promise<void>;
}

/** What `kubectl epp proxy` runs, on a free port. The pool's shape is given, so that its picker exists at once. */
export function startDemoProxy(
  endpoints: readonly EndpointSpec[],
  options: ModelPoolOptions & { poolName: string },
): DemoProxy {
  const pools = new ModelPools({ engine: "vllm", blockSize: SMALL_MODEL.blockSize, ...options });
  pools.setEndpoints(endpoints);
  const { logger = SILENT } = options;
  const listening = listenProxy(pools, { host: "127.0.0.1", port: 0, logger });
  return {
    picker: pools.pickers[0] as Picker,
    url: listening.then(({ url }) => url),
    async close(graceMs) {
      pools.close();
      await (await listening).close(graceMs);
    },
  };
}
