/**
 * What an engine says about its cache, whichever wire carried it. A handle is the engine's own hash of
 * a block, cut to 53 bits. It is only ever compared, so no hash seed or algorithm has to match ours.
 */
export type CacheEvent = Stored | Removed | { type: StreamMark };

/**
 * `started`: the engine's first event follows. `cleared`: it dropped its cache, or restarted.
 * `gap`: some of its events are lost for good.
 */
export type StreamMark = "started" | "cleared" | "gap";

/** Where a block is, if not on the GPU. */
export type Tier = "host" | "disk";

export interface Stored {
  type: "stored";
  handles: readonly number[];
  /** The handle of the preceding block. Undefined at the start of a prompt. */
  parent: number | undefined;
  /** The tokens of all the blocks. A copy to host memory may come with none. */
  tokens?: Uint32Array;
  blockSize?: number;
  /** What Dynamo sends in place of tokens: a hash of each block's. */
  contents?: readonly number[];
  lora?: string;
  cacheSalt?: string;
  /** The first block that holds more than its tokens say, such as an image. */
  opaqueFrom?: number;
  tier?: Tier;
}

export interface Removed {
  type: "removed";
  handles: readonly number[];
  tier?: Tier;
  /** An engine may hold a block twice, and removes one copy at a time. Dynamo reports only the last. */
  everyCopy?: boolean;
}

/** Each reason becomes a metric label. */
export type DropReason =
  | "block-size"
  | "unknown-parent"
  | "index-full"
  | "malformed"
  | "too-large"
  | "lost"
  | "medium"
  | "unknown-type"
  | "unknown-publisher";

export interface EventsError {
  reason:
    | "unreachable"
    | "disconnected"
    | "not-zmq"
    | "wrong-socket"
    | "cannot-listen"
    | "bad-url"
    | "unauthorized"
    | "silent"
    | "unconfirmed"
    | "rank-ignored"
    | DropReason;
  message: string;
}

/** F5's default port, then the default of vLLM and SGLang. */
export const DEFAULT_EVENT_PORTS = [20080, 5557] as const;

/**
 * From an event port to its replay port, tried in turn. Engines add the rank to both, so the next port,
 * which their own examples use, is rank 1's event port wherever there is a rank 1.
 */
export const REPLAY_OFFSETS = { nextPort: 1, clearOfRanks: 100 } as const;

export const MAX_MESSAGE_MIB = 16;
