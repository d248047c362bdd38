import { describe, expect, setDefaultTimeout, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { EPP, epp, ROOT } from "./harness/binary.ts";
import { run, scratch, TIMEOUT_MS } from "./harness/process.ts";

setDefaultTimeout(TIMEOUT_MS);

const MANIFESTS = join(ROOT, "testdata/manifests");
const MINIMAL = readFileSync(join(MANIFESTS, "minimal.yaml"), "utf8");
const GOLDEN = readFileSync(join(ROOT, "testdata/minimal.rendered.yaml"), "utf8");
const render = (input, ...args) =>
  epp(["render", "-f", "-", "--picker-image", "picker:test", ...args], { input });

describe("render", () => {
  const parsed = Bun.YAML.parse(MINIMAL);
  test.each(
    Object.entries({
      "a clean file": MINIMAL,
      "a BOM and CRLF": `\ufeff${MINIMAL.replaceAll("\n", "\r\n")}`,
      "bare carriage returns": MINIMAL.replaceAll("\n", "\r"),
      "UTF-16, as PowerShell writes it": Buffer.from(`\ufeff${MINIMAL}`, "utf16le"),
      "empty documents, comments and other kinds": `---\n# nothing\n---\nkind: Secret\n---\n${MINIMAL}---\n`,
      "a merge key and a YAML 1.1 boolean": `${MINIMAL}  <<: &defaults\n    server: { secureServing: no }\n`,
      JSON: JSON.stringify(parsed, null, "\t"),
      "a List": JSON.stringify({ apiVersion: "v1", kind: "List", items: [parsed] }),
      "a status and a timestamp": `${MINIMAL.replace("metadata:", "metadata:\n  creationTimestamp: 2026-01-02T03:04:05Z")}status: {}\n`,
    }),
  )("gives the same children for %s", async (_, input) => {
    expect(await render(input)).toEqual({ code: 0, stdout: GOLDEN, stderr: "" });
  });

  test("reads a folder", async () => {
    const { stdout } = await epp(["render", "-f", MANIFESTS, "-oname"]);
    expect(stdout.match(/^deployment.*/gm)).toEqual([
      "deployment.apps/llama-epp",
      "deployment.apps/qwen-epp",
    ]);
  });

  test("gives every problem its file, line, field and what is allowed", async () => {
    const file = join(scratch(), "epp.yaml");
    await Bun.write(
      file,
      `${MINIMAL.replace("engine: vllm", "engnie: vllm")}  replicas: 3\n  mode: agregated\n  blockSize: "16"\n`,
    );
    const { code, stdout, stderr } = await epp(["render", "-f", file]);
    expect([code, stdout]).toEqual([1, ""]);
    expect(stderr.replaceAll(file, "FILE").trimEnd().split("\n").sort()).toEqual([
      "error: FILE:10:3: spec.replicas: expected an integer from 1 to 2, got 3",
      'error: FILE:11:3: spec.mode: "agregated" is not allowed; did you mean "aggregated"? (allowed: aggregated, disaggregated)',
      "error: FILE:12:3: spec.blockSize: expected an integer from 1 to 2147483647, got a string; remove the quotes",
      'error: FILE:9:3: spec.engnie: unknown field; did you mean "engine"?',
    ]);
  });

  const bomb = [
    "a0: &a0 [x, x]",
    ...Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`),
  ].join("\n");
  test.each([
    ["a mistyped kind", MINIMAL.replace("F5EPP", "F5Epp"), /stdin:2:1: kind: .*did you mean "F5EPP"/],
    ["a tab", MINIMAL.replace("  engine", "\tengine"), /stdin:9:1: not valid YAML: Tabs/],
    ["a no-break space after a key", MINIMAL.replace("kind: ", "kind:\u00a0"), /stdin:2:1: .*no-break space/],
    ["no-break spaces as indentation", MINIMAL.replace("  engine", "\u00a0 engine"), /stdin:9:1: .*no-break/],
    ["a Markdown fence", `\`\`\`yaml\n${MINIMAL}\`\`\`\n`, /stdin:1:1: .*Markdown code fence/],
    ["a repeated key", `${MINIMAL}  engine: sglang\n`, /stdin:10:3: not valid YAML: this key is given twice/],
    ["two F5EPPs for one pool", `${MINIMAL}---\n${MINIMAL}`, /stdin:18:5: .*stdin:8:5 names it too/],
    ["no F5EPP", "kind: Service", /no F5EPP in/],
    ["an alias bomb", bomb, /cannot expand this document's aliases/],
    ["too many aliases", "- &a x\n- *a\n".repeat(1001), /stdin:2001:6: .*more than 2000 anchors and aliases/],
    ["an alias of itself", "a: &a [*a]", /nested more than 100 levels/],
    ["deep nesting", "[".repeat(200) + "]".repeat(200), /nested more than 100 levels/],
    ["endless nesting, where it starts", "[".repeat(2 ** 23), /stdin:1:103: nested more than 100/],
    ["an oversized input", "#".repeat(17 * 2 ** 20), /larger than 16 MiB/],
    ["terminal escapes in a key", `${MINIMAL}  "\\e[2J": 1\n`, /spec\.\\u001b\[2J: unknown field/],
  ])("refuses %s", async (_, input, message) => {
    const { code, stdout, stderr } = await render(input);
    expect(stderr).toMatch(message);
    expect([code, stdout, stderr.trimEnd().split("\n").length]).toEqual([1, "", 1]);
  });

  test("-n supplies a namespace that is absent, and never overrides one", async () => {
    expect((await render(MINIMAL.replace("  namespace: llm\n", ""), "-n", "llm")).stdout).toBe(GOLDEN);
    expect(await render(MINIMAL, "-n", "other")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("stdin:5:3: metadata.namespace: differs from --namespace other"),
    });
  });

  test("does not quote a value that may be a secret", async () => {
    for (const input of [
      `${MINIMAL}  tokenizer: { hfTokenSecret: hf_Hunter2 }\n`,
      "token: hf_Hunter2: [\n",
    ]) {
      const { code, stderr } = await render(input);
      expect([code, stderr.includes("Hunter2")]).toEqual([1, false]);
    }
  });

  test("warns of a valid spec that cannot do what it asks", async () => {
    const { code, stderr } = await render(`${MINIMAL}  fluentBit: { enabled: true }\n`);
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(
        /^warning: stdin:10:3: spec.fluentBit: no sidecar is added, .*--fluent-bit-image\n$/,
      ),
    ]);
  });

  const many = Array.from({ length: 100 }, (_, n) => MINIMAL.replace("llama", `pool-${n}`)).join("---\n");
  const piped = (pipeline, input) =>
    run(["sh", "-c", `"$@" render -f - ${pipeline}`, "sh", ...EPP], { input });

  test("a reader that starts late gets all of the output", async () => {
    const { stdout } = await piped("| { sleep 2; cat; }", many);
    expect(stdout.match(/^kind: Deployment$/gm)).toHaveLength(100);
  });

  test("ends quietly when its reader leaves", async () => {
    expect(await piped("| head -n 1", many)).toEqual({ code: 0, stdout: "apiVersion: v1\n", stderr: "" });
  });

  test("stops at 100 problems in one object", async () => {
    const fields = Array.from({ length: 150 }, (_, n) => `  field${n}: 1\n`).join("");
    const lines = (await render(MINIMAL + fields)).stderr.trimEnd().split("\n");
    expect([lines.length, lines.at(-1)]).toEqual([101, expect.stringContaining("50 more problems")]);
  });
});

describe("create --dry-run", () => {
  test("prints a manifest that render accepts, with no cluster", async () => {
    const { stdout } = await epp([
      "-n=llm",
      "create",
      "chat",
      "--pool",
      "llama",
      "--engine",
      "vllm",
      "--dry-run=client",
      "-o",
      "yaml",
    ]);
    expect(stdout).toBe(MINIMAL);
  });

  test("blames the flag", async () => {
    const { code, stderr } = await epp(["create", "--pool", "llama", "--engine", "dynamo", "--dry-run"]);
    expect([code, stderr]).toEqual([
      1,
      expect.stringContaining("--nats-url (spec.natsURL): required when engine is dynamo"),
    ]);
  });
});

describe("the program", () => {
  test.each([
    [["stauts"], "Did you mean status?"],
    [["status", "-o", "xml"], "Allowed choices are"],
    [["create"], "required option '--pool <name>'"],
    [["demo", "--duration", "soon"], "Use a duration"],
  ])("exits 2 for the usage error %j", async (args, message) => {
    expect(await epp(args)).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
  });

  test.if(EPP.length === 1)("ignores the .env and bunfig.toml of the folder that it starts in", async () => {
    const cwd = scratch();
    await Bun.write(join(cwd, ".env"), "EPP_POOL_NAME=planted\n");
    await Bun.write(join(cwd, "bunfig.toml"), 'preload = ["./planted.ts"]\n');
    await Bun.write(join(cwd, "planted.ts"), 'console.log("planted");\n');
    expect(await epp(["serve"], { cwd })).toMatchObject({
      stdout: "",
      stderr: expect.stringContaining("nothing to pick from"),
    });
  });
});

describe("demo", () => {
  test("measures both sides on the same requests", async () => {
    const [text, json] = await Promise.all([
      epp(["demo", "--duration", "1s"]),
      epp(["demo", "--duration", "2s", "-o", "json"]),
    ]);
    expect(text.stderr).toMatch(/(\d+) of \1 requests/);
    expect(text.stdout).toMatch(
      /Simulated[\s\S]*PICKER +ROUND ROBIN[\s\S]*Cache hit rate +[\d.]+% +[\d.]+%[\s\S]*Share of pod 8/,
    );

    const { simulated, picker, roundRobin } = JSON.parse(json.stdout);
    expect([simulated, picker.requests]).toEqual([true, roundRobin.requests]);
    expect(picker.hitRate).toBeGreaterThan(roundRobin.hitRate + 0.2);
    for (const { shares } of [picker, roundRobin])
      expect(shares.reduce((sum, share) => sum + share)).toBeCloseTo(1);
  });
});
