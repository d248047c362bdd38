import { DECISIONS_KEPT, type DecisionReport } from "../report/report.ts";
import type { Endpoint } from "../scheduler/plugin.ts";
import type { Choice } from "../scheduler/schedule.ts";

/** Clients choose request ids and model names, and the decision log keeps them. */
const MAX_LOGGED_LENGTH = 256;

/** A decision as it was made. It is shaped for a reader only when one asks. */
export interface DecisionEntry extends Omit<DecisionReport, "time" | "runs"> {
  time: number;
  choices: readonly Choice<Endpoint>[];
}

/** The latest decisions. */
export class DecisionLog {
  readonly #entries: DecisionEntry[] = [];
  #added = 0;

  add(entry: DecisionEntry): void {
    this.#entries[this.#added++ % DECISIONS_KEPT] = entry;
  }

  latest(limit: number = DECISIONS_KEPT): DecisionReport[] {
    return this.#newestFirst().slice(0, limit).map(describe);
  }

  find(id: string): DecisionReport | undefined {
    const entry = this.#newestFirst().find((each) => each.id === id);
    return entry && describe(entry);
  }

  /** The part of the remembered requests that each endpoint took. */
  shares(): Map<Endpoint, number> {
    const winners = this.#entries.flatMap(({ choices }) => choices.map(({ winner }) => winner));
    const groups = Map.groupBy(winners, (winner) => winner);
    return new Map([...groups].map(([winner, { length }]) => [winner, length / winners.length]));
  }

  #newestFirst(): DecisionEntry[] {
    const oldest = this.#added % DECISIONS_KEPT;
    return [...this.#entries.slice(oldest), ...this.#entries.slice(0, oldest)].reverse();
  }
}

/** Copies the prefix, because a slice keeps the original string in memory. */
export function truncated(text: string): string {
  return text.length > MAX_LOGGED_LENGTH ? Buffer.from(text.slice(0, MAX_LOGGED_LENGTH)).toString() : text;
}

function describe({ time, choices, ...entry }: DecisionEntry): DecisionReport {
  const runs = choices.map(({ profile, winner, candidates, decision }) => ({
    profile,
    winner: winner.address,
    names: candidates.map(({ name }) => name),
    ...decision,
  }));
  return { ...entry, time: new Date(time).toISOString(), runs };
}
