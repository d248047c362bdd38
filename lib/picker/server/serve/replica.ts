import { timingSafeEqual } from "node:crypto";
import { splitAddress } from "../../../core/address.ts";
import type { Logger } from "../../../core/log.ts";
import type { PickFn } from "../../pick.ts";
import type { PickerReport } from "../../report/report.ts";
import { LeaderLink } from "./leader-link.ts";

/**
 * What a replica writes in the Lease, so that the others can dial it. It differs at each start, or a
 * container that crashed would resume its term with a cold index, ahead of the warm standby. Its random
 * end is also the token of a standby, since only those who may read the Lease know it.
 */
export function identityOf(pod: string, address: string): string {
  return `${pod}@${address}/${crypto.getRandomValues(new Uint8Array(16)).toHex()}`;
}

/** An identity as it may be logged. */
export function withoutToken(identity: string): string {
  return identity.replace(/\/\w+$/, "");
}

function tokenOf(identity: string): string {
  return identity.slice(withoutToken(identity).length + 1);
}

/** Decides who picks: this process, or the leader if there is one and it answers. */
export class Replica {
  readonly #own: PickFn;
  readonly #logger: Logger;
  readonly #onStandbyPick: (by: "leader" | "self") => void;
  #token = "";
  #leader: { identity: string; link: LeaderLink | undefined } | undefined;

  constructor(own: PickFn, logger: Logger, onStandbyPick: (by: "leader" | "self") => void) {
    this.#own = own;
    this.#logger = logger;
    this.#onStandbyPick = onStandbyPick;
  }

  get role(): PickerReport["role"] {
    return this.#leader ? "standby" : "active";
  }

  readonly pick: PickFn = (request) => (this.#leader ? this.#pickAsStandby(request) : this.#own(request));

  /** Whether a caller has read this replica's identity from the Lease. With no election, none has. */
  isStandby(token = ""): boolean {
    const [own, shown] = [Buffer.from(this.#token), Buffer.from(token)];
    return own.length > 0 && own.length === shown.length && timingSafeEqual(own, shown);
  }

  campaignAs(identity: string): void {
    this.#token = tokenOf(identity);
  }

  lead(): void {
    this.#leader?.link?.retire();
    this.#leader = undefined;
  }

  follow(identity: string): void {
    if (identity === this.#leader?.identity) return;
    this.#leader?.link?.retire();
    const [, address = ""] = /@([^@/]+)\/\w+$/.exec(identity) ?? [];
    const link = splitAddress(address) && new LeaderLink(address, tokenOf(identity), this.#logger);
    this.#leader = { identity, link };
    if (!link)
      this.#logger.warn(
        { leader: withoutToken(identity) },
        "the Lease's holder gives no address; picking here",
      );
  }

  readonly #pickAsStandby: PickFn = async (request) => {
    const answer = await this.#leader?.link?.pick(request);
    if (!answer) request.signal.throwIfAborted();
    this.#onStandbyPick(answer ? "leader" : "self");
    return answer ?? this.#own(request);
  };
}
