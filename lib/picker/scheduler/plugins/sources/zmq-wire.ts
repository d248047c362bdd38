import { z } from "zod";
import { port } from "../../../../core/schema/fields.ts";
import { definePlugin } from "../../plugin.ts";

/** Follows the cache events of vLLM and SGLang. */
export const zmqWire = definePlugin({
  type: "zmq-wire",
  parameters: z.strictObject({
    port: port.optional(),
    replayPort: port.optional(),
    topic: z.string().max(255).optional(),
    dial: z.boolean().optional(),
    listenPort: port.optional(),
  }),
  create: ({ port, listenPort, ...zmq }) => ({
    settings: {
      zmq: { ...zmq, ...(port && { ports: [port] }), ...(listenPort && { listen: { port: listenPort } }) },
    },
  }),
});
