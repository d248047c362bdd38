import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { PrefixIndex } from "./prefix-index.ts";

// A prompt is written with a letter for each block of four tokens.
const tokensOf = (letters) =>
  Uint32Array.from([...letters].flatMap((letter) => Array(4).fill(letter.codePointAt(0))));
const handleOf = (letters) => Number(Bun.hash.wyhash(letters) >> 11n);
const handlesOf = (letters, from) =>
  [...letters].map((_, i) => handleOf(letters.slice(0, i + 1))).slice(from);

/** The engine's event for the blocks of `letters` from `from` on. */
const stored = (letters, from = 0, more = {}) => ({
  type: "stored",
  handles: handlesOf(letters, from),
  parent: from > 0 ? handleOf(letters.slice(0, from)) : undefined,
  tokens: tokensOf(letters.slice(from)),
  blockSize: 4,
  ...more,
});
const removed = (letters, from = 0, more = {}) => ({
  type: "removed",
  handles: handlesOf(letters, from),
  ...more,
});
const STARTED = { type: "started" };

function pool(settings = {}) {
  const index = new PrefixIndex({ blockSize: 4, speculativeMs: 1000, ...settings });
  const [pod, other] = [{}, {}];
  index.setEndpoints([pod, other]);
  const clock = { now: 0 };
  const ask = (query) => index.lookup({ at: clock.now, model: "m", cacheSalt: "", parts: [], ...query });
  const lookup = (letters, query = {}) => ask({ tokens: tokensOf(letters), ...query });
  return {
    index,
    pod,
    other,
    clock,
    ask,
    lookup,
    start: (letters) => lookup(letters).sentTo(pod),
    send: (letters) => lookup(letters).sentTo(pod).keep(clock.now),
    hear: (...events) => index.apply(pod, events, clock.now),
    held: (letters, query = {}) => lookup(letters, query).cachedTokens(pod) / 4,
  };
}

describe("without events", () => {
  test("a request with no tokens is matched by its text, in tokens", () => {
    const { ask, pod, other } = pool();
    expect(ask({ parts: [""] })).toBeUndefined();
    ask({ parts: ["a".repeat(400)] })
      .sentTo(pod)
      .keep(0);
    const turn = ask({ parts: ["a".repeat(400), "b".repeat(200)] });
    expect(turn).toMatchObject({ level: "bytes", promptTokens: 150 });
    expect([turn.cachedTokens(pod), turn.cachedTokens(other)]).toEqual([100, 0]);
    expect(ask({ parts: ["a".repeat(400)], cacheSalt: "s" }).cachedTokens(pod)).toBe(0);
  });

  test("tokens are matched in whole blocks, for as long as the pod's cache would keep them", () => {
    const { pod, clock, lookup, send, held } = pool();
    pod.load = { cacheTokens: 20 };
    send("abc");
    clock.now = 1e9;
    expect([held("abx"), held("xbc"), lookup("a").level]).toEqual([2, 0, "tokens"]);
    pod.load = undefined;
    send("def");
    expect([held("abc"), held("def")]).toEqual([2, 3]);
  });

  test("a prompt counts while it is in flight, and if it fails it leaves nothing and evicts nothing", () => {
    const { pod, start, send, held } = pool();
    pod.load = { cacheTokens: 20 };
    send("abc");
    const large = start("vwxyz");
    expect([held("abc"), held("vwx")]).toEqual([3, 3]);
    large.withdraw();
    expect([held("abc"), held("vwx")]).toEqual([3, 0]);
  });

  test("affinity survives the tokenizer's arrival, and its loss", () => {
    const { ask, lookup, pod } = pool();
    ask({ parts: ["early"] }).sentTo(pod);
    expect(lookup("ab", { parts: ["early"] }).cachedTokens(pod)).toBe(8);
    lookup("cd", { parts: ["late"] }).sentTo(pod);
    expect(ask({ parts: ["late"] }).cachedTokens(pod)).toBe(1);
    expect(lookup("xy", { parts: ["late"] }).cachedTokens(pod)).toBe(0);
  });
});

describe("with events", () => {
  test("a prefix is held up to its first missing block, through any stores and removals", () => {
    const prompt = fc.stringMatching(/^[ab]{1,6}$/);
    forAll(
      [fc.array(fc.tuple(fc.boolean(), prompt, prompt), { maxLength: 50, size: "max" })],
      (steps) => {
        const { index, pod, hear, held } = pool();
        const copies = new Map();
        const prefix = (letters) =>
          [...letters, ""].findIndex((_, i) => i === letters.length || !copies.get(letters.slice(0, i + 1)));
        hear(STARTED);
        for (const [isStore, letters, probe] of steps) {
          if (isStore) {
            const from = prefix(letters);
            expect(hear(stored(letters, from))).toEqual([]);
            for (let end = from + 1; end <= letters.length; end++) {
              copies.set(letters.slice(0, end), (copies.get(letters.slice(0, end)) ?? 0) + 1);
            }
          } else if (copies.get(letters)) {
            hear(removed(letters, letters.length - 1));
            copies.set(letters, copies.get(letters) - 1);
          }
          expect([held(letters), held(probe)]).toEqual([prefix(letters), prefix(probe)]);
          expect(index.blocksAt(pod)).toBe([...copies.values()].filter(Boolean).length);
        }
      },
      80,
    );
  });

  test("a pick counts at once, and for no longer than speculativeMs unless it is announced or answered", () => {
    const { clock, start, send, hear, held, lookup } = pool();
    hear(STARTED, stored("z"));
    clock.now = 1;
    start("abc");
    start("def");
    send("ghi");
    expect([held("abc"), held("def"), lookup("abc").level]).toEqual([3, 3, "events"]);
    clock.now = 5000;
    hear(stored("abc"));
    expect([held("abc"), held("def"), held("ghi")]).toEqual([3, 0, 3]);
  });

  test("a removal ends a pick's credit too, and so does a restart", () => {
    const { send, hear, held } = pool();
    send("abc");
    hear(stored("abc"), { type: "removed", handles: [handleOf("ab")] });
    expect(held("abc")).toBe(1);
    hear({ type: "cleared" });
    expect(held("abc")).toBe(0);
  });

  test("a gap forgets what was announced, and keeps what was sent", () => {
    const { clock, send, hear, held } = pool();
    send("abc");
    hear(STARTED, stored("abc"), stored("def"), { type: "gap" });
    clock.now = 5000;
    hear(stored("z"));
    expect([held("abc"), held("def")]).toEqual([3, 0]);
  });

  test.each([
    [1, "unconfirmed"],
    [3, "unconfirmed"],
    [10, undefined],
  ])("with one prompt in %d rendered differently, none is lost, and the doubt is %s", (period, doubt) => {
    const { index, pod, clock, send, hear, held } = pool();
    const play = (isWrong, from) =>
      Array.from({ length: 40 }, (_, turn) => {
        const prompt = `${String.fromCodePoint(from + turn)}12`;
        send(prompt);
        hear(stored(isWrong(turn) ? `!${prompt}` : prompt));
        clock.now += 2000;
        return prompt;
      });
    hear(STARTED);
    const prompts = play((turn) => turn % period === 0, 100);
    expect(index.doubtOf(pod, clock.now)).toBe(doubt);
    expect(new Set(prompts.map((prompt) => held(prompt)))).toEqual(new Set([3]));
    play(() => false, 200);
    expect(index.doubtOf(pod, clock.now)).toBeUndefined();
  });

  test("prompts that failed are not expected in events", () => {
    const { index, pod, clock, start, hear } = pool();
    hear(STARTED);
    for (const letter of "abcdefghijklmnopqrst") start(letter).withdraw();
    clock.now = 9000;
    expect(index.doubtOf(pod, clock.now)).toBeUndefined();
    hear(stored("z"));
    expect(index.doubtOf(pod, clock.now)).toBeUndefined();
  });

  test("a pod that falls silent is doubted until its next event, and its tokens are not blamed", () => {
    const { index, pod, clock, send, hear, lookup } = pool();
    const after = (ms) => {
      clock.now += ms;
      return [index.doubtOf(pod, clock.now), lookup("a").level];
    };
    hear(STARTED, stored("z"));
    clock.now = 1;
    for (const letter of "zzzzzaaaaa") send(letter);
    expect(after(6000)).toEqual([undefined, "events"]);
    for (const letter of "bcdefghijklmnopqrstu") send(letter);
    expect([after(1000), after(5000)]).toEqual([
      [undefined, "events"],
      ["silent", "tokens"],
    ]);
    hear({ type: "gap" }, stored("y"));
    expect(after(0)).toEqual([undefined, "events"]);
  });

  test("adapters, salts and images keep equal tokens apart, and aliases do not", () => {
    const { hear, held } = pool();
    hear(
      stored("ab", 0, { lora: "sql" }),
      stored("cd", 0, { cacheSalt: "s" }),
      stored("efg", 0, { opaqueFrom: 1 }),
    );
    expect([held("ab"), held("ab", { model: "sql" }), held("ab", { lora: "other" })]).toEqual([0, 2, 0]);
    expect([held("cd"), held("cd", { cacheSalt: "s" })]).toEqual([0, 2]);
    expect([held("efg"), held("efg", { model: "alias" })]).toEqual([1, 1]);
  });

  test("equal tokens under many handles are held until the last of the first 16 goes", () => {
    const { index, pod, hear, held } = pool();
    const handles = Array.from({ length: 100 }, (_, handle) => handle);
    hear(...handles.map((handle) => stored("a", 0, { handles: [handle] })));
    hear({ type: "removed", handles: handles.slice(0, 15) });
    expect(held("a")).toBe(1);
    hear({ type: "removed", handles: [15] });
    expect([held("a"), index.blocksAt(pod)]).toEqual([0, 84]);
  });

  test("a block in host memory outlives its copy on the GPU", () => {
    const { hear, held } = pool();
    hear(stored("ab"), stored("ab", 0, { tokens: undefined, offloaded: true }), removed("ab"));
    expect(held("ab")).toBe(2);
    hear(removed("ab", 1, { offloaded: true }));
    expect(held("ab")).toBe(1);
  });

  test("ranks have caches of their own, and the best one counts", () => {
    const { index, pod, other, lookup, held } = pool();
    index.apply(pod, [stored("ab")], 0, 0);
    index.apply(pod, [stored("abc")], 0, 1);
    expect([held("abcd"), lookup("abcd").rankAt(pod), lookup("abcd").rankAt(other)]).toEqual([
      3,
      1,
      undefined,
    ]);
    index.apply(pod, [{ type: "cleared" }], 0, 1);
    expect([held("abcd"), lookup("abcd").rankAt(pod)]).toEqual([2, 0]);
  });

  test("blocks of another size are dropped, and tokens take over", () => {
    const { clock, send, hear, held, lookup } = pool();
    send("ab");
    clock.now = 5000;
    expect(hear(STARTED, stored("ab", 0, { blockSize: 8 }))).toEqual(["block-size"]);
    expect([held("ab"), lookup("ab").level]).toEqual([2, "tokens"]);
  });

  test("an endpoint fills its own share of the index and no more", () => {
    const { index, pod, other, hear, held } = pool({ maxBlocks: 8 });
    expect(hear(stored("abc"), stored("de"))).toEqual(["index-full"]);
    expect(index.apply(other, [stored("wxyz")], 0)).toEqual([]);
    expect(hear(removed("abc"), stored("de"))).toEqual([]);
    expect(held("de")).toBe(2);
    index.setEndpoints([pod, other, {}, {}, {}, {}, {}, {}]);
    expect(index.blocksAt(other)).toBe(0);
  });
});

describe("joining late", () => {
  test("a store below an unknown parent is placed by the prompt that caused it", () => {
    const { index, pod, send, hear, held } = pool();
    expect(hear(stored("sysab", 3))).toEqual(["unknown-parent"]);
    expect(held("ab")).toBe(0);
    send("syscd");
    expect(hear(stored("syscd", 3), stored("sysef", 3))).toEqual([]);
    expect([held("syscd"), held("sysef")]).toEqual([5, 5]);
    hear(removed("syscd", 3), removed("sysef", 3));
    expect([held("syscd"), held("sysef"), index.blocksAt(pod)]).toEqual([3, 3, 0]);
  });

  test("but not if two prompts could have caused it", () => {
    const { send, hear } = pool();
    send("abxy");
    send("cdxy");
    expect(hear(stored("abxy", 2))).toEqual(["unknown-parent"]);
  });

  test("a prompt that the pod already held causes no event, and is still remembered", () => {
    const { clock, send, hear, held } = pool();
    send("abc");
    clock.now = 5000;
    hear(stored("z"));
    expect(held("abc")).toBe(3);
  });
});
