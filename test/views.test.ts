import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { parse } from "yaml";
import { f5epp, inferencePool, modelServers } from "./harness/fixtures.ts";
import { eventually } from "./harness/process.ts";
import { startServing } from "./harness/serving.ts";
import { CONTROL_PLANE, PODS, suite } from "./harness/suite.ts";
import { openPlugin } from "./harness/terminal.ts";

const WEIGHTS = {
  schedulingProfiles: [{ name: "default", plugins: [{ pluginRef: "queue-scorer", weight: 0.45 }] }],
};

suite("explain and tui on a cluster", [...CONTROL_PLANE, "envoy", "tmux", PODS], () => {
  const stack = new AsyncDisposableStack();
  let cluster;
  let serving;
  const epp = (...args) => cluster.epp([...args, "-n", "llm"]);
  const json = async (...args) => JSON.parse((await epp(...args, "-o", "json")).stdout);
  const tui = (args, { env = {}, ...size } = {}) =>
    openPlugin(["tui", ...args], { env: { ...cluster.env, ...env }, ...size });

  beforeAll(async () => {
    const tokenizer = { hfTokenSecret: { name: "hf" } };
    serving = await startServing(stack, { replicas: 2, tokenizer, eppConfig: { config: WEIGHTS } });
    cluster = serving.cluster;
  });
  afterAll(() => stack.disposeAsync());

  describe("explain", () => {
    test("shows the chain, the tree and the origins, with doctor's findings", async () => {
      const { stdout, code } = await epp("explain", "chat");
      expect(code).toBe(0);
      expect(stdout).toStartWith("F5EPP llm/chat is Available, but ");
      for (const line of [
        /✓ Available /,
        /Secret hf +✗ missing/,
        /Ready, standby/,
        /queue-scorer +0.45 +override \(generated: /,
      ])
        expect(stdout).toMatch(line);
      for (const { metadata } of [...serving.servers, ...serving.pickers])
        expect(stdout).toContain(`Pod ${metadata.name}`);

      const codes = ({ findings }) => findings.map(({ code, fix }) => [code, fix]);
      const explained = await json("explain", "f5epp/chat");
      expect(codes(explained)).toEqual(codes(await json("doctor", "chat")));
      expect(parse((await epp("explain", "chat", "-oyaml")).stdout).verdict).toBe(explained.verdict);
    });

    test("finds a request on whichever pod leads, and its winner is the pod that answered", async () => {
      const id = "turn/2";
      const first = await serving.send("turn-1 ?#%", "one conversation");
      expect((await json("explain", "chat", "--request", "turn-1 ?#%")).runs[0].winner).toBe(first);
      expect(await serving.send(id, "one conversation")).toBe(first);
      const { runs, pickerPod } = await json("explain", "chat", "--request", id);
      const other = serving.servers.map(({ metadata }) => metadata.name).find((name) => name !== first);
      expect(runs[0]).toMatchObject({ winner: first, runnerUp: other });
      expect(runs[0].endpoints.map(({ scores }) => scores["prefix-cache"] > 0)).toEqual([true, false]);
      for (const { total, scores } of runs[0].endpoints)
        expect(
          runs[0].scorers.reduce((sum, { name, weight }) => sum + weight * (scores[name] ?? 0), 0),
        ).toBeCloseTo(total, 2);
      expect((await cluster.get("lease/llama-epp", "-n", "llm")).spec.holderIdentity).toContain(pickerPod);

      expect(
        (await json("explain", "chat", "--requests", "--limit", "1")).requests.map(({ id }) => id),
      ).toEqual([id]);
      expect((await epp("explain", "chat", "--requests")).stdout).toMatch(
        new RegExp(`^turn-1 .* ${first} `, "m"),
      );
      expect(
        (await cluster.epp(["__complete", "--", "explain", "-n", "llm", "chat", "--request", "t"])).stdout,
      ).toBe("turn/2\tsimulated\n:4\n");
    });

    test("says why a NetworkFunctionReplicaSet's replicas are missing, and then why they are unready", async () => {
      const loom = ["--controllers", "networkfunctionreplicaset"];
      await cluster.epp(["install", "--crds-only", ...loom]);
      const labels = { app: "firewall" };
      const template = { metadata: { labels }, spec: { p4File: "https://example.org/firewall.p4" } };
      await eventually(() =>
        cluster.apply({
          apiVersion: "scheduling.loom.io/v1alpha1",
          kind: "NetworkFunctionReplicaSet",
          metadata: { name: "firewall", namespace: "default" },
          spec: { replicas: 3, selector: { matchLabels: labels }, template },
        }),
      );
      const explain = async (...args) =>
        (await cluster.epp(["explain", "networkfunctionreplicaset/firewall", ...args])).stdout;
      expect(JSON.parse(await explain("-ojson"))).toMatchObject({
        health: "error",
        shortfalls: [{ reason: "NotReconciled" }],
      });
      await cluster.epp(["reconcile", ...loom]);
      expect((await explain()).match(/NetworkFunction firewall-\w+ +! NotScheduled/g)).toHaveLength(3);
    });

    test("names the cause when it cannot answer", async () => {
      expect(await epp("explain", "chat", "--request", "nope")).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('no request "nope"'),
      });
      expect(await epp("explain", "chta")).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('did you mean "chat"'),
      });
      await cluster.kubectl([
        "create",
        "role",
        "look",
        "-n",
        "llm",
        "--verb=get,list,watch",
        "--resource=f5-epps,deployments,pods",
      ]);
      await cluster.kubectl(["create", "rolebinding", "look", "-n", "llm", "--role=look", "--user=viewer"]);
      await eventually(async () =>
        expect(await epp("explain", "chat", "--requests", "--as", "viewer")).toMatchObject({
          code: 2,
          stderr: expect.stringContaining("pods/portforward"),
        }),
      );
      expect((await epp("explain", "chat", "--as", "viewer")).stdout).toMatch(/Secret hf +\? not read/);
    });
  });

  describe("tui", () => {
    test("prints status where there is no terminal", async () => {
      expect(await epp("tui")).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/chat +llama +vllm +2\/2 +Available/),
      });
    });

    test("every tab, at 80x24, shows what explain and doctor do, and nothing is written", async () => {
      const writes = () =>
        cluster
          .writes()
          .filter(({ user, objectRef }) => user.username === "admin" && objectRef?.resource !== "events")
          .length;
      const before = writes();
      const { findings } = await json("doctor", "chat");
      await using terminal = await tui(["-n", "llm"]);
      await terminal.shows("● live", new RegExp(`chat +✓ ✓ ✓ ✓ +vllm +2/2 .*${findings[0].code}`), "? help");
      await terminal.press("Enter");
      await terminal.shows("[1 Overview]", "F5EPP llm/chat is Available, but", "InferencePool llama");
      await terminal.press("Right");
      await terminal.shows(
        "[2 Pods]",
        /SHARE +QUEUE +KV +HIT +SCRAPE +EVENT/,
        serving.servers[0].metadata.name.slice(-5),
        /\d\.\ds/,
      );
      await terminal.press("l");
      const winner = await serving.send("live-1");
      await terminal.shows(/▸.* live-1 /);
      await terminal.press("Enter");
      await terminal.shows(`Request live-1 went to ${winner}`, "winner", "runner-up");
      await terminal.press("Escape", "4");
      await terminal.shows(findings[0].code, findings[0].fix.slice(0, 30));
      await terminal.press("Tab");
      await terminal.shows(/queue-scorer +0.45 +override/);
      await terminal.press("6");
      const involvedObject = { kind: "InferencePool", name: "llama", namespace: "llm" };
      await cluster.api("POST", "/api/v1/namespaces/llm/events", {
        metadata: { name: "odd" },
        involvedObject,
        type: "Warning",
        reason: "Odd",
        message: "\x1b[2Jwiped",
      });
      await terminal.shows("! Odd", "\\u001b[2Jwiped");
      await terminal.press("7", "/");
      await terminal.type("serving\n");
      await terminal.shows(/info +serving/);
      expect(writes()).toBe(before);
    });

    test("a user with few rights is told what is hidden", async () => {
      await using terminal = await tui(["chat", "-n", "llm", "--as", "viewer"], { env: { NO_COLOR: "1" } });
      await terminal.shows("[1 Overview]", "not read");
      await terminal.press("2");
      await terminal.shows("own figures are not available", "pods/proxy");
      await terminal.press("7");
      await terminal.shows("Logs are not available", "pods/log");
      expect(await terminal.styledScreen()).not.toContain("\x1b[");
    });

    test("with F5's picker it shows what there is, and says what there is not", async () => {
      await cluster.kubectl(["create", "namespace", "bnk"]);
      const picker = modelServers("bnk", 1, "llama-epp");
      picker.spec.template.spec.containers = [
        { name: "main", image: "f5-epp", ports: [{ containerPort: 9002 }] },
      ];
      await cluster.apply(f5epp("bnk", "llama-epp"), inferencePool("bnk"), modelServers("bnk", 1), picker);
      const crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/f5-epps.inference.k8s.f5.com";
      const { labels } = (await cluster.api("GET", crd)).metadata;
      await cluster.api("PATCH", crd, { metadata: { labels: null } });
      await using _ = { [Symbol.asyncDispose]: () => cluster.api("PATCH", crd, { metadata: { labels } }) };

      await using terminal = await tui(["-n", "bnk"]);
      await terminal.shows(/llama-epp .* \d+ +75% /);
      await terminal.press("Enter", "2");
      await terminal.shows("F5's picker does not report", /▸\S+ +- +0 .* 0% /);
      await terminal.press("3");
      await terminal.shows("Decisions are not available. F5's picker");
      await terminal.press("7");
      const screen = await terminal.shows("first message received", "\\u001b]0;title-from-a-log");
      expect(screen).not.toContain("hf_abc");
      expect(await terminal.fact("pane_title")).not.toContain("from-a-log");
      expect(await cluster.epp(["explain", "llama-epp", "-n", "bnk", "--requests"])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("F5's does not"),
      });
    });

    test("an open picker keeps its last figures through a lost connection", async () => {
      await using terminal = await tui(["chat", "-n", "llm"]);
      await terminal.shows("[1 Overview]");
      await terminal.press("2");
      await terminal.shows("● live", "saturation");
      await cluster.restartApiServer(() => terminal.shows("stale for", "saturation", /\d\.\ds/));
    });
  });
});
