// Engines' sides of the cache event wires. The encodings are written out here, apart from the product's.
import { expect, onTestFinished } from "bun:test";
import { join } from "node:path";
import { encode } from "@msgpack/msgpack";
import { connect } from "@nats-io/transport-node";
import { bundleOf } from "./components.ts";
import { eventually, start } from "./process.ts";

export const LIBZMQ = ["zmq", "msgpack"];

const toJson = (value) =>
  JSON.stringify(value, (_, field) => (typeof field === "bigint" ? JSON.rawJSON(String(field)) : field));

/** Each full block of a prompt, with a 64-bit hash that covers those before it. */
export function blocksOf(tokens, size = 16) {
  const ids = Uint32Array.from(tokens);
  return Array.from({ length: Math.floor(ids.length / size) }, (_, i) => ({
    hash: Bun.hash.wyhash(ids.subarray(0, (i + 1) * size)),
    tokens: ids.subarray(i * size, (i + 1) * size),
  }));
}

/** For each engine, the events that store and remove some blocks. */
export const ENCODINGS = {
  vllm: {
    stored: (blocks) => [
      [
        "BlockStored",
        blocks.map(({ hash }) => hash),
        null,
        blocks.flatMap(({ tokens }) => [...tokens]),
        blocks[0].tokens.length,
        null,
        "GPU",
      ],
    ],
    removed: (blocks) => [["BlockRemoved", blocks.map(({ hash }) => hash), "GPU"]],
  },
  // Maps, signed hashes, and an event for each page.
  sglang: {
    stored: (blocks) =>
      blocks.map(({ hash, tokens }, i) => ({
        type: "BlockStored",
        block_hashes: [BigInt.asIntN(64, hash)],
        parent_block_hash: i > 0 ? BigInt.asIntN(64, blocks[i - 1].hash) : null,
        token_ids: [...tokens],
        block_size: tokens.length,
      })),
    removed: (blocks) =>
      blocks.map(({ hash }) => ({ type: "BlockRemoved", block_hashes: [BigInt.asIntN(64, hash)] })),
  },
  dynamo: {
    stored: (blocks) => [
      {
        stored: {
          parent_hash: null,
          blocks: blocks.map(({ hash, tokens }) => ({
            block_hash: hash,
            tokens_hash: Bun.hash.xxHash3(tokens, 1337n),
          })),
        },
      },
    ],
    removed: (blocks) => [{ removed: { block_hashes: blocks.map(({ hash }) => hash) } }],
  },
};

/** A libzmq publisher for one test. `dialFrom` makes it dial the endpoint from that address. */
export function startLibzmq(endpoint, { replay = undefined, dialFrom = "", topic = "", rank = null } = {}) {
  const endpoints = [endpoint, replay].filter(Boolean).map((address) => `tcp://${address}`);
  const child = Bun.spawn(["python3", join(import.meta.dir, "libzmq-publisher.py"), ...endpoints], {
    env: { ...process.env, PYTHONPATH: bundleOf("zmq").folder, DIAL_FROM: dialFrom },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const acknowledgements = child.stdout.getReader();
  const order = async (fields) => {
    child.stdin.write(`${toJson({ topic, ...fields })}\n`);
    await child.stdin.flush();
    expect((await acknowledgements.read()).done).toBe(false);
  };
  const stop = () => {
    child.kill("SIGKILL");
    return child.exited;
  };
  onTestFinished(stop);
  const send = (events, { lose = false } = {}) => order({ batch: [Date.now() / 1000, events, rank], lose });
  return {
    send,
    sendRaw: (bytes) => order({ raw: bytes.toString("hex") }),
    /** A publisher drops what it sends before a subscription arrives, so this sends empty batches until one is heard. */
    until: (isHeard) =>
      eventually(async () => {
        await send([]);
        expect(await isHeard()).toBe(true);
      }),
    stop,
  };
}

const pack = (value) => encode(value, { useBigInt64: true });
const envelope = (payload, publisher_id) =>
  pack({ publisher_id, sequence: 0, published_at: 0, topic: "kv-events", payload: pack(payload) });

/** Each of Dynamo's subjects, with how it encodes an event. */
export const GENERATIONS = {
  "namespace.dynamo.component.backend.kv_events": toJson,
  "namespace-dynamo-component-backend-kv-events.queue": toJson,
  "namespace-dynamo-component-backend-kv-events.kv-events": toJson,
  "namespace.dynamo.component.backend.kv-events": envelope,
  "namespace.dynamo.component.backend.endpoint.generate.kv-events": (event, publisher) =>
    envelope([event], publisher),
};

/** A NATS server for one test, and a client of it. */
export async function startNats(port, { flags = [], login = {} } = {}) {
  const server = start(["nats-server", "--addr", "127.0.0.1", "--port", String(port), ...flags]);
  onTestFinished(() => server.stop());
  const client = await server.until(() =>
    connect({ servers: `127.0.0.1:${port}`, reconnect: false, ...login }),
  );
  return { url: `nats://127.0.0.1:${port}`, client, stop: server.stop };
}

/** Numbers a Dynamo worker's events. Set `next` to skip some. */
export function dynamoWorker(
  id,
  { subject = Object.keys(GENERATIONS).at(-1), rank = 0, publisher = 1 } = {},
) {
  return {
    next: 1,
    send({ client }, events) {
      for (const data of events) {
        const event = { worker_id: BigInt(id), event: { event_id: this.next++, dp_rank: rank, data } };
        client.publish(subject, GENERATIONS[subject](event, publisher));
      }
      return client.flush();
    },
  };
}
