import { expect, test } from "bun:test";
import { GcSchedule } from "./gc-schedule.ts";

const MIB = 2 ** 20;

/** A minute of 0.5 MiB bodies, with collections that take the given times. */
function run({ gapMs, tookMs, isShort = false }) {
  const schedule = new GcSchedule();
  const seen = { young: 0, full: 0, mostMib: 0 };
  for (let at = 0, mib = 0.5; at < 60_000; at += gapMs, mib += 0.5) {
    const kind = schedule.passed(0.5 * MIB) && schedule.allowed(at, isShort);
    seen.mostMib = Math.max(seen.mostMib, mib);
    if (!kind) continue;
    schedule.collected(kind, at, tookMs[kind]);
    seen[kind]++;
    mib = 0;
  }
  return seen;
}

test("a collection follows each 4 MiB, and every eighth is a full one", () => {
  expect(run({ gapMs: 62.5, tookMs: { young: 3, full: 30 } })).toEqual({ young: 105, full: 15, mostMib: 4 });
});

test("young collections go on after a slow full one", () => {
  const { full, mostMib } = run({ gapMs: 10, tookMs: { young: 3, full: 200 } });
  expect(mostMib).toBe(4);
  expect(200 * full).toBe(0.05 * 60_000);
});

test("under a flood each kind keeps to its share of the time, and all are full ones while memory is short", () => {
  const flood = { gapMs: 1, tookMs: { young: 3, full: 30 } };
  const shares = ({ young, full }) => [3 * young, 30 * full].map((ms) => Math.round((100 * ms) / 60_000));
  expect(shares(run(flood))).toEqual([5, 5]);
  expect(shares(run({ ...flood, isShort: true }))).toEqual([0, 25]);
});

test("a shortage does not wait for the usual allowance", () => {
  const schedule = new GcSchedule();
  schedule.collected("full", 0, 30);
  expect([119, 120].map((at) => schedule.allowed(at, true))).toEqual([undefined, "full"]);
});
