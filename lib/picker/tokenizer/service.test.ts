import { afterAll, afterEach, describe, expect, setDefaultTimeout, test } from "bun:test";
import { mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { commitOf, startHub } from "../../../test/harness/hub.ts";
import { eventually, freePorts, scratch, TIMEOUT_MS } from "../../../test/harness/process.ts";
import { byteTokenizer, folderOf, reaches } from "../../../test/harness/tokenizers.ts";
import { TokenizerService } from "./service.ts";

setDefaultTimeout(TIMEOUT_MS);

const files = byteTokenizer();
const repositories = {
  "org/public": { files },
  "org/other": { files: byteTokenizer({ normalizer: { type: "Lowercase" } }) },
  "org/private": { files, private: true },
  "org/gated": { files, gated: true },
  "org/renamed": { movedTo: "org/private" },
  "org/gguf": { files: { "model.gguf": "GGUF" } },
};
const hub = startHub(repositories);
const services = [];

afterAll(hub.stop);
afterEach(() => {
  for (const service of services.splice(0)) service.close();
  hub.answer = undefined;
  hub.requests.length = 0;
});

function open(settings, env = hub.env()) {
  const log = [];
  const record = (fields, message) => log.push({ ...fields, message });
  const logger = { debug: record, info: record, warn: record, error: record };
  const service = new TokenizerService(settings, { env, logger });
  services.push(service);
  return Object.assign(service, { log });
}

const idsOf = async (service, prompt) => [...(await service.encode({ prompt })).ids];
const troubleOf = async (service) => (await reaches(service, "failed")).trouble;

describe("from the Hub", () => {
  test("a request does not wait for the load, and token ids need none", async () => {
    const service = open({ name: "org/public" });
    expect(service.encode({ prompt: "Hi" })).toEqual({ skipped: "not_loaded" });
    expect(service.encode({ prompt: [5, 6] })).toEqual({ ids: Uint32Array.of(5, 6) });
    expect(await reaches(service, "ready")).toEqual({
      state: "ready",
      name: "org/public",
      pinned: true,
      hasChatTemplate: true,
      skipped: { not_loaded: 1 },
    });
    expect(await idsOf(service, "Hi")).toEqual([72, 105]);
  });

  test("the token follows a rename on the Hub, and never goes to the CDN", async () => {
    await reaches(open({ name: "org/renamed" }, { ...hub.env(), HF_TOKEN: ` ${hub.token}\r\n` }), "ready");
    const sent = new Set(hub.requests.map(({ host, authorization }) => `${host}: ${authorization}`));
    expect(sent).toEqual(new Set([`hub: Bearer ${hub.token}`, "cdn: null"]));
  });

  test.each([
    ["no_token", "org/gated", "", "hfTokenSecret"],
    ["no_token", "org/private", "", "hfTokenSecret"],
    ["bad_token", "org/public", "hf_expired", "restart the picker"],
    ["bad_token", "org/public", "hf_two\nlines", "the token alone"],
    ["gated", "org/gated", hub.token, "accept the model's terms"],
    ["unknown_repository", "org/missing", hub.token, "spec.tokenizer.name"],
    ["unknown_repository", "my-alias", "", "spec.tokenizer.name"],
    ["no_tokenizer_json", "org/gguf", "", "spec.tokenizer.name"],
  ])("%s: %s with token %j", async (reason, name, token, nextStep) => {
    const service = open({ name }, { ...hub.env(), HF_TOKEN: token });
    expect(await troubleOf(service)).toEqual({ reason, message: expect.stringContaining(nextStep) });
    expect(service.log).toMatchObject([{ tokenizer: name, reason }]);
    expect(JSON.stringify(service.log)).not.toContain("hf_");
  });

  test("the revision that is given is the one that is asked for", async () => {
    await reaches(open({ name: "org/public", revision: "v2" }), "ready");
    expect(hub.requests[0].path).toStartWith("/org/public/resolve/v2/");
  });

  test("a Hub that cannot be reached is named", async () => {
    const host = `127.0.0.1:${freePorts(1)[0]}`;
    const service = open(
      { name: "org/public" },
      { ...hub.env(), HF_ENDPOINT: `http://user:secret@${host}/` },
    );
    const { reason, message } = await troubleOf(service);
    expect(reason).toBe("network");
    expect(message).toContain(host);
    expect(message).not.toContain("secret");
  });

  test("it retries, logs a lasting cause once, and recovers", async () => {
    hub.answer = { status: 503 };
    const service = open({ name: "org/public" });
    await eventually(() => expect(hub.requests.length).toBeGreaterThan(1));
    hub.answer = undefined;
    expect((await reaches(service, "ready")).trouble).toBeUndefined();
    expect(service.log).toMatchObject([{ reason: "hub_error" }, { message: "tokenizer loaded" }]);
  });

  test("a token file is read again for each attempt", async () => {
    const env = hub.env();
    const service = open({ name: "org/private" }, env);
    expect((await troubleOf(service)).reason).toBe("no_token");
    writeFileSync(join(env.HF_HOME, "token"), `${hub.token}\n`);
    await reaches(service, "ready");
  });
});

describe("the cache", () => {
  async function filled() {
    const env = hub.env();
    await reaches(open({ name: "org/public" }, env), "ready");
    hub.requests.length = 0;
    return env;
  }

  test("has the standard layout, and spares the next start its downloads", async () => {
    const env = await filled();
    const folder = join(env.HF_HOME, "hub/models--org--public");
    const commit = commitOf({ files });
    expect(readFileSync(join(folder, "refs/main"), "utf8")).toBe(commit);
    expect(readlinkSync(join(folder, "snapshots", commit, "tokenizer.json"))).toBe(
      `../../blobs/${Bun.SHA256.hash(files["tokenizer.json"], "hex")}`,
    );
    expect(readdirSync(join(folder, ".no_exist", commit))).toContain("chat_template.jinja");

    await reaches(open({ name: "org/public" }, env), "ready");
    expect(hub.requests.filter(({ method }) => method === "GET")).toEqual([]);
  });

  test("serves while the Hub refuses, with a warning", async () => {
    const env = await filled();
    hub.answer = { status: 401 };
    const service = open({ name: "org/public" }, env);
    await reaches(service, "ready");
    expect(service.log[0].message).toMatch(/^using the cached tokenizer.*401/);
  });

  test("is all that is read offline", async () => {
    const env = { ...(await filled()), HF_HUB_OFFLINE: "1" };
    await reaches(open({ name: "org/public" }, env), "ready");
    expect((await troubleOf(open({ name: "org/other" }, env))).reason).toBe("offline");
    expect(hub.requests).toEqual([]);
  });

  test("need not be writable", async () => {
    const notAFolder = join(folderOf({ file: "" }), "file");
    const service = open({ name: "org/public" }, { ...hub.env(), HF_HUB_CACHE: notAFolder });
    await reaches(service, "ready");
    expect(service.log[0].message).toContain("could not be cached");
  });
});

describe("discovery", () => {
  test("waits for the pods to name a model, and a client's name starts nothing", async () => {
    const service = open({});
    service.encode({ model: "org/other", prompt: "Hi" });
    expect(service.health().state).toBe("waiting");
    service.discovered("org/public");
    expect(await reaches(service, "ready")).toMatchObject({ name: "org/public", pinned: false });
    expect(hub.requests.filter(({ path }) => path.includes("other"))).toEqual([]);
  });

  test("follows the pool to another model, unless it is pinned", async () => {
    const pinned = open({ name: "org/public" });
    const service = open({});
    service.discovered("org/public");
    pinned.discovered("org/other");
    expect((await reaches(service, "ready")).name).toBe("org/public");

    service.discovered("org/other");
    await eventually(async () => expect(await idsOf(service, "Hi")).toEqual([104, 105]));
    expect(pinned.health().name).toBe("org/public");
  });

  test("an offline engine's snapshot folder names the repository and the commit", async () => {
    const commit = commitOf(repositories["org/public"]);
    const service = open({});
    service.discovered(`/models/hub/models--org--public/snapshots/${commit}`);
    expect((await reaches(service, "ready")).name).toBe("org/public");
    expect(hub.requests[0].path).toStartWith(`/org/public/resolve/${commit}/`);
  });

  test("a path in a pod's metrics is neither read nor asked for", async () => {
    const env = hub.env();
    const service = open({}, env);
    service.discovered(folderOf(files));
    expect((await troubleOf(service)).reason).toBe("unknown_repository");
    expect(hub.requests).toEqual([]);
    expect(readdirSync(env.HF_HOME)).toEqual([]);
  });
});

describe("from a folder", () => {
  const local = (path) => open({ name: "mine", source: "local", path });

  test("the path may name tokenizer.json itself, and the files may have a byte order mark", async () => {
    const marked = Object.fromEntries(Object.entries(files).map(([file, text]) => [file, `\ufeff${text}`]));
    await reaches(local(join(folderOf(marked), "tokenizer.json")), "ready");
    expect(hub.requests).toEqual([]);
  });

  test("a folder that is mounted late is found", async () => {
    const path = join(scratch(), "late");
    const service = local(path);
    expect((await troubleOf(service)).reason).toBe("bad_path");
    symlinkSync(folderOf(files), path);
    await reaches(service, "ready");
  });

  test.each([
    ["no_tokenizer_json", "holds it", { "tokenizer.model": "" }],
    ["invalid_files", "not valid JSON", { "tokenizer.json": files["tokenizer.json"].slice(0, 99) }],
    ["invalid_files", "git lfs pull", { "tokenizer.json": "version https://git-lfs.github.com/spec/v1\n" }],
    ["invalid_files", "tokenizer.json cannot be used", byteTokenizer({ model: { type: "Novel" } })],
    ["invalid_files", "chat_template", { ...files, "tokenizer_config.json": '{"chat_template": 5}' }],
  ])("%s: %s", async (reason, words, content) => {
    expect(await troubleOf(local(folderOf(content)))).toEqual({
      reason,
      message: expect.stringContaining(words),
    });
  });

  test("a snapshot that is mounted without its blobs is recognised", async () => {
    const path = join(scratch(), "snapshot");
    mkdirSync(path);
    symlinkSync("../../blobs/0123", join(path, "tokenizer.json"));
    expect((await troubleOf(local(path))).message).toContain("blobs included");
  });

  test("a template that does not parse costs chats alone, and is reported", async () => {
    const service = local(folderOf(byteTokenizer({ template: "{% for %}" })));
    expect(await reaches(service, "ready")).toMatchObject({
      hasChatTemplate: false,
      trouble: { reason: "bad_chat_template" },
    });
    expect(await idsOf(service, "Hi")).toEqual([72, 105]);
  });
});
