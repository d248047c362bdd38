import { abstain, type Endpoint, statelessPlugin } from "../../plugin.ts";
import { withEstimates } from "../../ranking.ts";

/** Prefers an endpoint that runs the adapter, then one with a free slot for it, then one that has it queued. */
export const loraAffinityScorer = statelessPlugin("lora-affinity-scorer", {
  score({ model }, endpoints) {
    const costs = withEstimates(endpoints, (endpoint) => endpoint.load && -affinity(model, endpoint));
    return costs && endpoints.some(({ load }) => load?.lora)
      ? costs.map((cost) => -cost)
      : abstain("no-adapters");
  },
});

function affinity(adapter: string, { load }: Endpoint): number {
  if (!load?.lora) return 0;
  const { running, waiting, max } = load.lora;
  if (running.includes(adapter)) return 1;
  if (running.length + waiting.length < max) return 0.8;
  return waiting.includes(adapter) ? 0.6 : 0;
}
