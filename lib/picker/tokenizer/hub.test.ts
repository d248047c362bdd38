import { afterAll, expect, test } from "bun:test";
import { startHub } from "../../../test/harness/hub.ts";
import { HubRepository, isRepositoryId, probeHub } from "./hub.ts";

const hub = startHub({ "org/model": { files: { "tokenizer.json": "{}" } } });
const access = { endpoint: `${hub.url}/`, token: hub.token };
afterAll(hub.stop);

function probeWith(status, headers) {
  hub.answer = { status, headers };
  return probeHub("org/model", access).finally(() => {
    hub.answer = undefined;
  });
}

test("a probe downloads nothing", async () => {
  expect(await probeHub("org/model", access)).toBeUndefined();
  expect(new Set(hub.requests.map(({ method }) => method))).toEqual(new Set(["HEAD"]));
});

test.each([
  ["gated", 403, { "x-error-message": "Please enable access to public gated repositories in your token" }],
  ["forbidden", 403, { "x-error-message": "Access to this resource is disabled." }],
  ["hub_error", 502, {}],
  ["network", 302, { location: "/again" }],
  ["network", 302, { location: "file:///tokenizer.json" }],
])("%s: %d %j", async (reason, status, headers) => {
  expect((await probeWith(status, headers)).reason).toBe(reason);
});

test.each([
  [{ ratelimit: '"resolvers";r=0;t=42' }, 42_000],
  [{ ratelimit: '"resolvers";r=7;t=42' }, 0],
  [{ "retry-after": "99999" }, 600_000],
])("a rate limit is waited out: %j", async (headers, retryAfterMs) => {
  expect(await probeWith(429, headers)).toMatchObject({ reason: "rate_limited", retryAfterMs });
});

test("a download that differs from its digest is refused", async () => {
  hub.answer = { status: 200, headers: { "x-linked-etag": `"${"0".repeat(64)}"` } };
  await expect(new HubRepository("org/model", access).download("main", "tokenizer.json")).rejects.toThrow(
    "damaged",
  );
  hub.answer = undefined;
});

test("a commit that is no hash is not used as a path", async () => {
  hub.answer = { status: 200, headers: { "x-repo-commit": "../../elsewhere" } };
  expect(await new HubRepository("org/model", access).commitOf("main")).toBeUndefined();
  hub.answer = undefined;
});

test("only a repository's name can reach a URL or a folder", () => {
  const names = ["gpt2", "meta-llama/Llama-3.1-8B-Instruct", "_a/b_"];
  const others = [
    "",
    ".",
    "..",
    "../a",
    "a/..",
    "/models/a",
    "a/b/c",
    "a//b",
    "a\\b",
    "a?b",
    "a#b",
    "a%2Fb",
    "a@b",
  ];
  const more = ["a:1", "a b", "a\n", "a\0", "a--b", "é", "a".repeat(97)];
  expect([...names, ...others, ...more].filter(isRepositoryId)).toEqual(names);
});
