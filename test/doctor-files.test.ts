import { expect, test } from "bun:test";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse, parseAllDocuments, stringify } from "yaml";
import { epp, ROOT } from "./harness/binary.ts";
import { alarms } from "./harness/cases.ts";
import { scratch, succeed } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";

const FILE = "testdata/doctor/stack.yaml";
const STACK = readFileSync(join(ROOT, FILE), "utf8");
const MENDED = STACK.replace("    name: chat", "    name: llama-epp");
const objects = () => parseAllDocuments(STACK).map((document) => document.toJS());

const doctor = (input, ...args) => epp(["doctor", "-f", "-", ...args], { input });

/** The report without its line numbers. */
async function verdict(input, ...args) {
  const { stdout, stderr } = await doctor(input, "-o", "json", ...args);
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout, (key, value) => (key === "location" ? undefined : value));
}

function folderOf(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

suite("doctor -f", [], () => {
  test("text gives the file and line, the cause and the fix", async () => {
    const { stdout, code } = await epp(["doctor", "-f", FILE], { cwd: ROOT });
    expect(code).toBe(1);
    expect(
      stdout,
    ).toStartWith(`✗ EPP210 The pool does not name this picker's Service, so gateways never ask it
    in     ${FILE}:24:5, InferencePool llm/llama, spec.endpointPickerRef.name
    seen   endpointPickerRef is Service chat, and the picker is Service llama-epp
    cause  that is the F5EPP's name; its Service is named after the pool
    fix    kubectl -n llm patch inferencepool.inference.networking.k8s.io/llama --type=merge -p '{"spec":{"endpointPickerRef":{"name":"llama-epp"}}}'
`);
    expect(stdout).toMatch(/\n1 error, .*\d+ not checked, \d+ passed\. More: kubectl epp explain EPP210\n$/);
  });

  test("JSON, YAML and SARIF say the same", async () => {
    const [json, yaml, sarif] = await Promise.all(
      ["json", "yaml", "sarif"].map(
        async (format) => (await epp(["doctor", "-f", FILE, "-o", format], { cwd: ROOT })).stdout,
      ),
    );
    const report = JSON.parse(json);
    expect(parse(yaml)).toEqual(report);
    expect(report.findings[0]).toContainKeys(["code", "severity", "object", "message", "evidence", "fix"]);
    const [run] = JSON.parse(sarif).runs;
    expect(run.results[0]).toMatchObject({
      ruleId: "EPP210",
      level: "error",
      locations: [
        { physicalLocation: { artifactLocation: { uri: FILE }, region: { startLine: 24, startColumn: 5 } } },
      ],
    });
    expect(run.results).toHaveLength(report.findings.length);
    expect(run.invocations[0].toolExecutionNotifications).toHaveLength(report.notChecked.length);
  });

  test("--fail-on and --ignore decide the exit code", async () => {
    const warned = MENDED.replace(
      "engine: vllm",
      "engine: vllm\n  eppConfig: {config: {flowControl: {maxBytes: 9}}}",
    );
    const runs = [
      [MENDED, ["--fail-on", "warning"], 0],
      [STACK, ["--fail-on", "never"], 0],
      [STACK, ["--ignore", "epp210,EPP201"], 0],
      [STACK, ["--ignore", "EPP211"], 1],
      ["# nothing\n", [], 1],
      [warned, [], 0],
      [warned, ["--fail-on", "warning"], 1],
      [STACK, ["--ignore", "210"], 2],
    ];
    expect(await Promise.all(runs.map(async ([input, args]) => (await doctor(input, ...args)).code))).toEqual(
      runs.map((run) => run[2]),
    );
  });

  test("an absent file is no error, and neither is a kind that is none of doctor's business", async () => {
    const others =
      "apiVersion: networking.istio.io/v1\nkind: Gateway\nspec: 7\n---\nreplicas: 3\n---\n- a list\n";
    for (const document of STACK.split("---\n").filter((text) => !text.includes("endpointPickerRef")))
      expect(alarms(await verdict(`${document}---\n${others}`, "--ignore=EPP100"))).toEqual([]);
  });

  test("manifests as people save them give the same result", async () => {
    const fetched = objects().map((object) => ({
      ...object,
      metadata: {
        ...object.metadata,
        uid: "1",
        generation: 7,
        resourceVersion: "9",
        creationTimestamp: "2026-01-01T00:00:00Z",
      },
      status: { observedGeneration: 6, conditions: [{ type: "Available", status: "False" }] },
    }));
    const forms = [
      [`\ufeff${STACK.replaceAll("\n", "\r\n")}`],
      [
        `---\n---\n${STACK.replaceAll("---\n", "---\n# Source: nothing\n---\n").replace("engine: vllm", "engine: vllm # for now")}---\n`,
      ],
      [
        STACK.replace(
          /matchLabels:\n {6}app: llama\n {2}template:(.*?)labels:\n {8}app: llama/s,
          "matchLabels: &mine {app: llama}\n  template:$1labels: {<<: *mine}",
        ),
      ],
      [STACK.replace("          args:", "          env:\n          args:")],
      [JSON.stringify({ apiVersion: "v1", kind: "List", items: objects() }, null, "\t")],
      [stringify({ apiVersion: "v1", kind: "List", items: fetched })],
      [STACK.replaceAll("  namespace: llm\n", ""), "-n", "llm"],
    ];
    const clean = await verdict(STACK);
    expect(alarms(clean)).toHaveLength(1);
    for (const form of forms) expect(await verdict(...form)).toEqual(clean);
  });

  test("a malformed manifest is reported at its line, without its secret", async () => {
    const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: hf}\nstringData: {token: 12345678}\n";
    const { stdout } = await doctor(
      `${STACK.replace("kind: F5EPP", "kind: F5Epp").replace("- number: 8000", "- 8000")}---\n${secret}`,
    );
    expect(stdout).toMatch(/stdin:3:1, F5EPP llm\/chat, kind\n.*did you mean "F5EPP"/);
    expect(stdout).toContain("stdin:22:7, InferencePool llm/llama, spec.targetPorts[0]");
    expect(stdout).toContain("stringData.token");
    expect(stdout).not.toContain("12345678");
  });

  test("an alias bomb, an oversized file and a cut bundle are refused with the cause", async () => {
    const bomb = Array.from(
      { length: 12 },
      (_, level) => `l${level}: &l${level} [${Array(9).fill(level ? `*l${level - 1}` : "x")}]`,
    ).join("\n");
    const bundle = readFileSync(join(ROOT, "testdata/doctor/bundle-v1.json"));
    const folder = folderOf({
      "bomb.yaml": bomb,
      "big.yaml": Buffer.alloc(17 << 20, "#"),
      "cut.json": bundle.subarray(0, 2000),
    });
    for (const [file, cause] of [
      ["bomb.yaml", /aliases/],
      ["big.yaml", /larger than 16 MiB/],
      ["cut.json", /cut short/],
    ])
      expect(await epp(["doctor", "-f", join(folder, file)])).toEqual({
        code: 1,
        stdout: "",
        stderr: expect.stringMatching(cause),
      });
  });
});

suite("doctor -f on generated manifests", ["helm", "kubectl"], () => {
  const unplaced = STACK.replaceAll("  namespace: llm\n", "");

  test("Helm's output", async () => {
    const chart = folderOf({
      "Chart.yaml": "apiVersion: v2\nname: stack\nversion: 1.0.0\n",
      "templates/stack.yaml": unplaced.replace("engine: vllm", "engine: {{ .Values.engine | quote }}"),
      "templates/off.yaml": "# Nothing unless it is asked for.\n{{ if .Values.extra }}kind: Extra{{ end }}\n",
    });
    const rendered = await succeed(["helm", "template", chart, "--set", "engine=vllm"]);
    expect(await verdict(rendered, "-n", "llm")).toEqual(await verdict(STACK));
  });

  test("Kustomize's output, and a folder of it that is not built", async () => {
    const folder = folderOf({
      "kustomization.yaml":
        "namespace: llm\nresources: [base.yaml]\npatches: [{path: patches/replicas.yaml}]\n",
      "base.yaml": unplaced,
      "patches/replicas.yaml":
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: llama}\nspec: {replicas: 4}\n",
    });
    expect(await verdict(await succeed(["kubectl", "kustomize", folder]))).toEqual(await verdict(STACK));
    const { stderr, stdout } = await epp(["doctor", "-f", folder, "-R"]);
    expect(stderr).toMatch(/replicas.yaml:1:1: Deployment default\/llama is also at .*base.yaml.*Kustomize/);
    expect(stdout).toContain("EPP210");
  });
});
