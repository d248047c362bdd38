import { z } from "zod";
import { definePlugin } from "../../plugin.ts";
import { producerName } from "../../producers.ts";
import { highest, withEstimates } from "../../ranking.ts";

/** Names a peer that holds more of the prompt, from which llm-d's sidecar pulls the blocks. */
export const p2pSourceProducer = definePlugin({
  type: "p2p-source-producer",
  parameters: z.strictObject({
    minCachedTokenDelta: z.int().min(1).default(1),
    prefixMatchInfoProducerName: producerName,
    // The prompt is computed by the prefill endpoint if there is one, and by the destination otherwise.
    prefillProfileName: z.string().optional(),
  }),
  create: ({ minCachedTokenDelta }) => ({
    note: "a peer's blocks count in any tier, and not only in host memory",
    requestHeaders({ prefix }, computing, peers) {
      if (!prefix) return undefined;
      const most = Math.max(...peers.map((peer) => prefix.cachedTokens(peer)));
      if (most - prefix.cachedTokens(computing) < minCachedTokenDelta) return undefined;
      const holders = peers.filter((peer) => prefix.cachedTokens(peer) === most);
      // A draw that favours short queues, so that the pulls of a popular prefix spread over its holders.
      const queues = withEstimates(holders, ({ load }) => load?.waiting) ?? holders.map(() => 0);
      const [drawn = 0] = highest(
        queues.map((waiting) => Math.random() ** (1 + waiting)),
        1,
      );
      const source = holders[drawn];
      return source && { "x-kv-cache-source-host-port": source.address };
    },
  }),
});
