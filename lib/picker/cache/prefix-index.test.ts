import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { forAll } from "../../../test/harness/property.ts";
import { HASHINGS } from "./block-keys.ts";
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

  test("a block is worth less in host memory than on the GPU, and less again on disk", () => {
    const { pod, hear, held, lookup } = pool();
    const copy = (tier) => stored("abcd", 0, { tokens: undefined, tier });
    hear(stored("abcd"), copy("host"), copy("disk"));
    expect(held("abcd")).toBe(4);
    hear(removed("abcd", 2));
    expect([held("abcd"), held("ab")]).toEqual([3.5, 2]);
    hear(removed("abcd"), removed("abcd", 0, { tier: "host" }));
    expect([held("abcd"), lookup("abcd").heldTokens(pod)]).toEqual([1, 16]);
    hear(stored("abcd"), removed("abcd", 0, { tier: "disk" }));
    expect(held("abcd")).toBe(4);
    hear(removed("abcd"));
    expect(held("abcd")).toBe(0);
  });

  test("a disk that never reports a removal does not crowd out the GPU's blocks", () => {
    const { hear, held } = pool({ maxBlocks: 16 });
    for (const letter of "abcdefghij") {
      const prompt = `${letter}12`;
      expect(hear(stored(prompt), stored(prompt, 0, { tier: "disk" }))).toEqual([]);
      expect(held(prompt)).toBe(3);
      hear(removed(prompt));
    }
  });

  test("a report of reused blocks adds no copy of them, and a block that is computed twice does", () => {
    const { hear, held } = pool();
    hear(stored("abc"), stored("ab"), stored("abc"), stored("abc", 2), removed("abc", 2));
    expect(held("abc")).toBe(3);
    hear(removed("abc"));
    expect(held("abc")).toBe(0);
  });

  test("a request that skips the cache is promised no hit, and still fills it", () => {
    const { pod, send, lookup, held } = pool();
    send("ab");
    expect(held("abc", { skipsCache: true })).toBe(0);
    lookup("abc", { skipsCache: true }).sentTo(pod).keep(0);
    expect(held("abc")).toBe(3);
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

  test.each([1, 16])("a picker set to blocks of %d takes the size of each pod's events", (blockSize) => {
    const { index, pod, other, hear, held, lookup } = pool({ blockSize });
    expect(hear(STARTED, stored("a"), stored("abc", 1))).toEqual([]);
    index.apply(other, [stored("ab", 0, { handles: [1], blockSize: 8 })], 0);
    expect([held("abcd"), lookup("abcd").cachedTokens(other), lookup("a").level]).toEqual([3, 8, "events"]);
    expect([index.blockSizeAt(pod), index.blockSizeAt(other)]).toEqual([4, 8]);
    hear({ type: "cleared" }, stored("x", 0, { handles: [1, 2], blockSize: 2 }));
    expect([index.blockSizeAt(pod), held("xy")]).toEqual([2, 1]);
  });

  test("a prompt's tail is no other block size, even if it comes first", () => {
    const tail = (parent) => stored("x", 0, { parent, tokens: Uint32Array.of(1, 2), blockSize: 2 });
    const { index, pod, other, hear, held } = pool();
    expect(hear(STARTED, tail(), stored("ab"), tail(handleOf("ab")), tail(7))).toEqual([]);
    expect([held("ab"), index.blockSizeAt(pod)]).toEqual([2, 4]);
    other.load = { blockSize: 4 };
    index.apply(other, [tail()], 0);
    expect(index.blockSizeAt(other)).toBeUndefined();
  });

  test.each([
    [16, 4, 4],
    [4, 2, undefined],
  ])(
    "where events say no size, and ours is %d, the metrics' %d is tried only if ours fails",
    (ours, reported, adopted) => {
      const { index, pod, clock, send, hear, held } = pool({ blockSize: ours, hashing: "dynamo" });
      pod.load = { blockSize: reported };
      const announce = (prompt) => {
        const contents = [...HASHINGS.dynamo.contents(tokensOf(prompt), 4, {})];
        hear(stored(prompt, 0, { tokens: undefined, blockSize: undefined, contents }));
      };
      for (const letter of "abcdefghij") {
        send(`${letter}1234`);
        announce(`${letter}1234`);
        clock.now += 2000;
      }
      announce("z12");
      expect([index.blockSizeAt(pod), held("z12"), index.doubtOf(pod, clock.now)]).toEqual([
        adopted,
        3,
        undefined,
      ]);
    },
  );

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

describe("ranks behind one port", () => {
  function ranked() {
    const parts = pool();
    parts.pod.ranks = [0, 1];
    const place = (letters) => {
      const prefix = parts.lookup(letters, { parts: [...letters] });
      parts.clock.now++;
      return {
        rank: prefix.rankAt(parts.pod),
        held: prefix.cachedTokens(parts.pod) / 4,
        sent: prefix.sentTo(parts.pod),
      };
    };
    return { ...parts, place };
  }
  const long = (letter) => letter.repeat(2500);

  test("new prompts take turns, and each conversation returns to its rank", () => {
    const { place } = ranked();
    const ranks = [..."abcd"].map((letter) => {
      const { rank, sent } = place(`${letter}1`);
      sent.keep(0);
      return rank;
    });
    expect(ranks).toEqual([0, 1, 0, 1]);
    expect([..."badc"].map((letter) => place(`${letter}12`))).toMatchObject(
      [1, 0, 1, 0].map((rank) => ({ rank, held: 2 })),
    );
  });

  test("events say which rank holds a prompt, and one rank's restart costs the other nothing", () => {
    const { index, pod, place } = ranked();
    place("ab").sent.keep(0);
    index.apply(pod, [stored("xy")], 0, 1);
    expect(place("xyz")).toMatchObject({ rank: 1, held: 2 });
    index.apply(pod, [{ type: "cleared" }], 0, 1);
    expect(place("abc")).toMatchObject({ rank: 0, held: 2 });
  });

  test.each([
    [0, undefined],
    [1, "rank-ignored"],
  ])("an engine that computes %d rank off the chosen one is doubted as %s", (offset, doubt) => {
    const { index, pod, clock, place } = ranked();
    for (const letter of "abcdefghij") {
      const { rank, sent } = place(`${letter}1`);
      sent.keep(clock.now);
      index.apply(pod, [stored(`${letter}1`)], clock.now, (rank + offset) % 2);
      clock.now += 2000;
    }
    expect([index.doubtOf(pod, clock.now), index.followsEvents(clock.now)]).toEqual([doubt, true]);
  });

  test("a long conversation stays on a busy rank, and a short one leaves it", () => {
    const { pod, place } = ranked();
    pod.load = { requestsByRank: { 1: 50 } };
    for (const prompt of [long("a"), "b"]) place(prompt).sent.keep(0);
    pod.load = { requestsByRank: { 0: 8 } };
    expect([place(`${long("a")}1`).rank, place("b1")]).toMatchObject([0, { rank: 1, held: 0 }]);
  });

  test("a shared system prompt does not draw a whole burst to one rank", () => {
    const { place } = ranked();
    const ranks = [..."abcdefghijklmnopqrst"].map((letter) => place(long("s") + letter).rank);
    expect(ranks.filter((rank) => rank === 1)).toHaveLength(10);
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
