import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createProgram } from "../cmd/program.ts";
import { EPP, epp, NO_CLUSTER, ROOT } from "./harness/binary.ts";
import { startCluster } from "./harness/cluster.ts";
import { f5epp, inferencePool, modelServers } from "./harness/fixtures.ts";
import { eventually, scratch, succeed } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";
import { openTerminal } from "./harness/terminal.ts";

/** A PATH with the plugin and completions/ on it. */
function pluginPath() {
  const bin = scratch();
  writeFileSync(join(bin, "kubectl-epp"), `#!/bin/sh\nexec ${EPP.map(Bun.$.escape).join(" ")} "$@"\n`);
  chmodSync(join(bin, "kubectl-epp"), 0o755);
  return [bin, join(ROOT, "completions"), process.env.PATH].join(delimiter);
}

const valuesIn = (output) =>
  output
    .trimEnd()
    .split("\n")
    .map((line) => line.split("\t")[0]);

describe("with no cluster", () => {
  const complete = async (line) => {
    const { stdout, stderr, code } = await epp(["__complete", "--", ...line.split(" ")]);
    expect({ stderr, code }).toEqual({ stderr: "", code: 0 });
    return valuesIn(stdout);
  };

  test.each([
    ["sta", ["status"]],
    ["-n llm sta", ["status"]],
    ["help ver", ["version"]],
    ["__", []],
    ["status --wa", ["--watch"]],
    ["status --name", ["--namespace"]],
    ["status -o w", ["wide"]],
    ["status -o=y", ["yaml"]],
    ["status --output=j", ["json"]],
    ["create --engine s", ["sglang"]],
    ["create --dry-run=s", ["server"]],
    ["create --mode d", ["disaggregated"]],
    ["serve --secure-serving=", ["true", "false"]],
    ["explain spec.en", ["spec.engine"]],
    ["explain spec.poolR", ["spec.poolRef", "spec.poolRef.name", "spec.poolRef.group", "spec.poolRef.kind"]],
    ["explain spec.tokenizer.hfTokenSecret.k", ["spec.tokenizer.hfTokenSecret.key"]],
    ["explain EPP210", ["EPP210"]],
    ["doctor --ignore EPP110,EPP210", ["EPP110,EPP210"]],
    ["completion z", ["zsh"]],
    ["completion zsh ", []],
    ["status --nonsense=", []],
    ["status ", []],
    ["status -n ", []],
  ])("%p", async (line, values) => expect(await complete(line)).toEqual([...values, ":4"]));

  test("a path is left to the shell", async () => {
    expect(await complete("render -f ")).toEqual([":0"]);
    expect(await complete("--kubeconfig=")).toEqual([":0"]);
  });

  test("every flag of every command is offered", async () => {
    for (const command of createProgram().commands) {
      const flags = command.options.filter(({ hidden }) => !hidden).map(({ long }) => long);
      expect(await complete(`${command.name()} --`)).toEqual(expect.arrayContaining([...flags, "--help"]));
    }
  });

  test("the binary prints the scripts in completions/", async () => {
    const files = { kubectl: "kubectl_complete-epp", bash: "kubectl-epp.bash" };
    for (const [shell, file] of Object.entries(files))
      expect((await epp(["completion", shell])).stdout).toBe(
        readFileSync(join(ROOT, "completions", file), "utf8"),
      );
  });
});

suite("through kubectl __complete", CONTROL_PLANE, () => {
  let cluster;
  const PATH = pluginPath();
  const complete = async (line) =>
    valuesIn(
      await succeed(["kubectl", "__complete", "epp", ...line.split(" ")], { env: { ...cluster.env, PATH } }),
    );

  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.installInferenceCrds();
    await cluster.epp(["install", "--crds-only"]);
    await cluster.kubectl(["create", "namespace", "llm"]);
    await eventually(() =>
      cluster.apply(
        f5epp("llm", "chat"),
        f5epp("default", "code"),
        inferencePool("llm"),
        modelServers("llm", 1, "mistral"),
      ),
    );
  });
  afterAll(() => cluster?.stop());

  test.each([
    ["sta", ["status"]],
    ["status -o w", ["wide"]],
    ["status -n l", ["llm"]],
    ["status c", ["code"]],
    ["status -n llm c", ["chat"]],
    ["--namespace=llm status c", ["chat"]],
    ["reconcile -nllm c", ["chat"]],
    ["status -n llm chat ", []],
    ["status -n llm --as nobody c", []],
    ["create -n llm --pool ", ["llama"]],
    ["create -n llm ", []],
    ["create -n llm --from ", ["deployment/mistral"]],
    ["explain -n llm c", ["chat"]],
    ["--context ", ["test"]],
    ["serve --pool-namespace llm --pool-name ", ["llama"]],
  ])("%p", async (line, values) => expect(await complete(line)).toEqual([...values, ":4"]));
});

const SHELLS = {
  bash: [["bash", "--norc"], "source <(kubectl-epp completion bash)"],
  zsh: [["zsh", "-f"], "autoload -U compinit; compinit -u -D; source <(kubectl-epp completion zsh)"],
  fish: [
    ["fish", "--no-config", "-C", "set fish_autosuggestion_enabled 0"],
    "kubectl-epp completion fish | source",
  ],
};

suite("in real shells", ["tmux", "zsh", "fish"], () => {
  test.each(Object.keys(SHELLS))("%s", async (name) => {
    const [shell, load] = SHELLS[name];
    const cwd = scratch();
    writeFileSync(join(cwd, "picker.yaml"), "");
    const env = { ...NO_CLUSTER, HOME: scratch() };
    await using terminal = await openTerminal([`PATH=${pluginPath()}`, ...shell], { env, cwd, columns: 200 });
    await terminal.type(`${load}; printf 'loa%s\\n' ded\n`);
    await terminal.shows("loaded");
    for (const [typed, completed] of [
      ["sta", "status"],
      ["status --wa", "status --watch"],
      ["status --output=wi", "status --output=wide"],
      ["create --engine sg", "create --engine sglang"],
      ["render -f pic", "render -f picker.yaml"],
    ]) {
      await terminal.type(`kubectl-epp ${typed}\t`);
      await terminal.shows(`kubectl-epp ${completed}`);
      await terminal.press("C-u");
    }
  });
});
