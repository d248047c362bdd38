import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../core/failure.ts";
import type { Logger } from "../../core/log.ts";
import type { KubeClient, Ref } from "./client.ts";
import { hasCode } from "./errors.ts";
import { keyOf, LEASE, type Lease, typeMeta } from "./objects.ts";

/** The verbs that an election needs on its Lease. RBAC cannot limit `create` to one name. */
export const ELECTION_VERBS = ["get", "create", "update"] as const;

const DEFAULT_LEASE_SECONDS = 15;

export interface ElectionOptions {
  lease: Ref;
  /** Unique among the candidates. The others see it, so it may carry an address. */
  identity: string;
  /** With which the Lease is deleted. Giving one to a Lease that exists takes the right to delete it. */
  owner?: { apiVersion: string; kind: string; name: string; uid: string };
  logger: Logger;
  /** Gets undefined when nobody is known to lead, as while the API server is away. */
  onChange(leader: string | undefined): void;
  /** How long the others wait for a leader that has gone silent. */
  leaseSeconds?: number;
}

/**
 * Elects one of several processes through a Lease. Clocks are never compared: a Lease has expired once
 * this process has seen it unchanged for its whole duration, and its holder gives up a third sooner.
 */
export class Election {
  readonly #client: KubeClient;
  readonly #options: ElectionOptions;
  readonly #leaseMs: number;
  readonly #stop = new AbortController();
  readonly #firstRound = Promise.withResolvers<void>();
  #campaign: Promise<void> | undefined;
  #seen: { lease: Lease; at: number } | undefined;
  #leader: string | undefined;
  #trustedUntil = 0;
  #expiryTimer: Timer | undefined;

  constructor(client: KubeClient, options: ElectionOptions) {
    this.#leaseMs = (options.leaseSeconds ?? DEFAULT_LEASE_SECONDS) * 1000;
    // One lost request must leave time for another before the term ends.
    this.#client = client.withTimeout(this.#leaseMs / 3);
    this.#options = options;
  }

  get leader(): string | undefined {
    // Checked here too, since a process that was frozen runs other code before its timers.
    return performance.now() < this.#trustedUntil ? this.#leader : undefined;
  }

  get leading(): boolean {
    return this.leader === this.#options.identity;
  }

  /** Resolves once the leader is known, or the first attempt to find out has failed. */
  start(): Promise<void> {
    this.#campaign ??= this.#run();
    return this.#firstRound.promise;
  }

  /** Leaves the election. A Lease that is held is released, so that the next leader need not wait. */
  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#campaign;
    this.#setLeader(undefined, 0);
    const lease = this.#seen?.lease;
    if (lease?.spec.holderIdentity !== this.#options.identity) return;
    await this.#client
      .replace(LEASE, { ...lease, spec: { ...lease.spec, holderIdentity: undefined } })
      .catch((error) => this.#warn(error, "cannot release the Lease; it will expire"));
  }

  async #run(): Promise<void> {
    const { signal } = this.#stop;
    for (let reported: string | undefined; !signal.aborted; ) {
      try {
        await this.#tryAcquireOrRenew().catch((error) => {
          // A conflict means that another candidate wrote first. Reading again finds out which.
          if (!hasCode(error, 409)) throw error;
          return this.#tryAcquireOrRenew();
        });
        reported = undefined;
      } catch (error) {
        if (!hasCode(error, 409) && messageOf(error) !== reported) {
          reported = messageOf(error);
          this.#warn(error, "cannot take part in the election; retrying");
        }
      }
      this.#firstRound.resolve();
      const pauseMs = this.#leaseMs / (this.leading ? 7.5 : 15);
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  async #tryAcquireOrRenew(): Promise<void> {
    const { lease: ref, identity } = this.#options;
    const startedAt = performance.now();
    const lease = await this.#client.find(LEASE, ref);
    if (lease && lease.metadata.resourceVersion !== this.#seen?.lease.metadata.resourceVersion)
      this.#seen = { lease, at: performance.now() };

    // Deleting the Lease does not end its holder's term, so the last one seen still counts.
    const { holderIdentity: holder, leaseDurationSeconds = 0 } = this.#seen?.lease.spec ?? {};
    const expiresAt = (this.#seen?.at ?? 0) + leaseDurationSeconds * 1000;
    if (holder && holder !== identity && startedAt < expiresAt) return this.#setLeader(holder, expiresAt);

    const claim = this.#claim(lease);
    const written = await (lease ? this.#client.replace(LEASE, claim) : this.#client.create(LEASE, claim));
    this.#seen = { lease: written, at: performance.now() };
    this.#setLeader(identity, startedAt + (this.#leaseMs * 2) / 3);
  }

  #claim(lease: Lease | undefined): Lease {
    const { lease: ref, identity, owner } = this.#options;
    // The API wants microseconds.
    const now = new Date().toISOString().replace("Z", "000Z");
    const term =
      lease?.spec.holderIdentity === identity
        ? lease.spec
        : { acquireTime: now, leaseTransitions: lease ? (lease.spec.leaseTransitions ?? 0) + 1 : 0 };
    return {
      ...typeMeta(LEASE),
      metadata: { ...ref, ownerReferences: owner && [owner], ...lease?.metadata },
      spec: { ...term, holderIdentity: identity, leaseDurationSeconds: this.#leaseMs / 1000, renewTime: now },
    };
  }

  #setLeader(leader: string | undefined, until: number): void {
    clearTimeout(this.#expiryTimer);
    this.#trustedUntil = until;
    if (leader)
      this.#expiryTimer = setTimeout(() => this.#setLeader(undefined, 0), until - performance.now());
    if (leader === this.#leader) return;
    this.#leader = leader;
    this.#options.onChange(leader);
  }

  #warn(error: unknown, message: string): void {
    this.#options.logger.warn({ lease: keyOf(this.#options.lease), error: messageOf(error) }, message);
  }
}
