import { expect, test } from "bun:test";
import { Sequencer } from "./sequencer.ts";

/** "a3" is batch 3 of the engine's run "a". */
const batch = (name) => ({ sequence: Number(name.slice(1)), payload: Buffer.from(name) });

/** Replays from `history`. After `room` replies its socket overflows, and only the last batch gets through. */
function replaying(history, room = Number.POSITIVE_INFINITY) {
  return async (start, take) => {
    const wanted = history
      .split(" ")
      .filter(Boolean)
      .map(batch)
      .filter(({ sequence }) => sequence >= start);
    return wanted.filter((_, i) => i < room || i === wanted.length - 1).every(take);
  };
}

const NO_REPLAY = async () => false;

test.each([
  ["from the start", [NO_REPLAY, "a0 a1"], "started a0 a1"],
  ["late", [NO_REPLAY, "a5 a6"], "a5 a6"],
  ["a gap", [NO_REPLAY, "a0 a3"], "started a0 gap:2 a3"],
  ["a step back", [NO_REPLAY, "a5 b0 b1"], "a5 cleared b0 b1"],
  ["a restart whose start was missed", [NO_REPLAY, "a5", NO_REPLAY, "b2"], "a5 cleared gap:2 b2"],
  ["live batches that a replay also gave", [replaying("a0 a1 a2"), "a1 a2 a3"], "started a0 a1 a2 a3"],
  ["a reconnection", [NO_REPLAY, "a0", replaying("a0 a1"), "a2"], "started a0 a1 a2"],
  ["history that has expired", [NO_REPLAY, "a0", replaying("a4"), "a5"], "started a0 gap:3 a4 a5"],
  ["a restart that has caught up", [NO_REPLAY, "a1", replaying("b0 b1 b2")], "a1 cleared b0 b1 b2"],
  ["a restart that is still idle", [NO_REPLAY, "a1", replaying("")], "a1 cleared"],
  ["a replay that overflows", [replaying("a0 a1 a2 a3 a4 a5 a6", 3)], "started a0 a1 a2 a3 a4 a5 a6"],
])("%s", async (_, steps, expected) => {
  // Live batches may come during a replay or after it.
  for (const patient of [false, true]) {
    const seen = [];
    const sequencer = new Sequencer({
      batch: (payload) => seen.push(payload.toString()),
      mark: (mark, lost) => seen.push(lost ? `${mark}:${lost}` : mark),
    });
    for (const step of steps) {
      if (typeof step === "function") sequencer.connected(step);
      else for (const name of step.split(" ")) sequencer.receive(batch(name));
      if (patient || typeof step === "string" || step === steps.at(-1)) await new Promise(setImmediate);
    }
    expect(seen.join(" ")).toBe(expected);
  }
});
