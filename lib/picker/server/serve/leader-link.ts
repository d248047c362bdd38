import { messageOf } from "../../../core/failure.ts";
import type { Logger } from "../../../core/log.ts";
import type { CancellableRequest, Destination, Refused } from "../../pick.ts";
import { Channel } from "../extproc/channel.ts";
import { MAX_MESSAGE_BYTES } from "../limits.ts";
import { forwardToLeader } from "./handover.ts";

/** A shorter interval detects a lost leader sooner, at more pings and more false alarms. */
const HEARTBEAT_MS = 250;
/** Heartbeats are counted, not timed, so that a stall of this process is not blamed on the leader. */
const MAX_MISSED_HEARTBEATS = 4;

/**
 * A standby's connection to the leader. A pick may rightly wait in the leader's queue for long, so a leader
 * that has gone without a reset is found by pings, and not by a deadline on the pick.
 */
export class LeaderLink {
  readonly #channel: Channel;
  readonly #address: string;
  readonly #logger: Logger;
  readonly #heartbeat = setInterval(() => this.#beat(), HEARTBEAT_MS);
  #state: "new" | "up" | "down" = "new";
  #ping: { beats: number } | undefined;
  #waiting = 0;
  #retired = false;
  #reported: string | undefined;

  constructor(address: string, token: string, logger: Logger) {
    // TLS suits every mode of the listener. The Lease vouches for the address; no certificate names a pod's IP.
    const tls = { rejectUnauthorized: false };
    this.#channel = new Channel({ address, tls, authorization: token, maxMessageBytes: MAX_MESSAGE_BYTES });
    this.#address = address;
    this.#logger = logger;
    this.#beat();
  }

  /** Undefined when the leader gives no answer. */
  async pick(request: CancellableRequest): Promise<Destination | Refused | undefined> {
    if (this.#state !== "up") return undefined;
    this.#waiting++;
    const answer = await forwardToLeader(this.#channel, request).catch(messageOf);
    this.#waiting--;
    if (typeof answer !== "string") return answer;
    if (this.#state === "up" && !request.signal.aborted) this.#report(answer);
    return undefined;
  }

  /** Closes the link once the requests that it carries have ended. */
  retire(): void {
    this.#retired = true;
  }

  #beat(): void {
    if (this.#retired && this.#waiting === 0) {
      clearInterval(this.#heartbeat);
      this.#channel.retire();
    } else if (!this.#ping) void this.#sendPing();
    else if (++this.#ping.beats >= MAX_MISSED_HEARTBEATS) {
      this.#ping = undefined;
      this.#lost(`silent for ${MAX_MISSED_HEARTBEATS * HEARTBEAT_MS} ms`);
      this.#channel.reset();
    }
  }

  async #sendPing(): Promise<void> {
    const ping = { beats: 0 };
    this.#ping = ping;
    const failure = await this.#channel.ping().catch((error) => messageOf(error ?? "the connection closed"));
    if (this.#ping !== ping) return;
    this.#ping = undefined;
    if (failure !== undefined) this.#lost(failure);
    else if (this.#state !== "up") {
      this.#state = "up";
      this.#reported = undefined;
      this.#logger.info({ leader: this.#address }, "handing requests to the leader");
    }
  }

  #lost(cause: string): void {
    if (this.#state !== "down") this.#report(cause);
    this.#state = "down";
  }

  #report(cause: string): void {
    if (cause === this.#reported) return;
    this.#reported = cause;
    this.#logger.warn({ leader: this.#address, error: cause }, "the leader does not answer; picking here");
  }
}
