import { afterAll, beforeAll, expect, test } from "bun:test";
import { startCluster } from "./harness/cluster.ts";
import { f5epp } from "./harness/fixtures.ts";
import { eventually } from "./harness/process.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";
import { openPlugin } from "./harness/terminal.ts";

const pathIn = (namespace) => `/apis/inference.k8s.f5.com/v1alpha1/namespaces/${namespace}/f5-epps`;

suite("tui, with many pickers and a failing API server", [...CONTROL_PLANE, "tmux"], () => {
  let cluster;
  const create = (namespace, name) =>
    cluster.api("POST", pathIn(namespace), f5epp(namespace, name, { poolRef: { name } }));

  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.epp(["install", "--crds-only"]);
    await cluster.api("POST", "/api/v1/namespaces", { metadata: { name: "many" } });
    await eventually(() => create("default", "chat"));
  });
  beforeAll(async () => {
    const names = Array.from(
      { length: 1000 },
      (_, index) => `picker-${String(index).padStart(3, "0")}`,
    ).values();
    const lane = async () => {
      for (const name of names) await create("many", name);
    };
    await Promise.all(Array.from({ length: 32 }, lane));
  });
  afterAll(() => cluster?.stop());

  test("1,000 pickers scroll, filter and follow a resize, and cost no more requests than one", async () => {
    await using terminal = await openPlugin(["tui"], { env: cluster.env });
    await terminal.shows("▸chat");
    await terminal.press("n");
    await terminal.shows(/^ many/m);
    await terminal.type("/many\n\n");
    await terminal.shows("1000 pickers", "▸picker-000");
    await terminal.type("j".repeat(300));
    await terminal.shows("▸picker-300", "301/1000");
    await terminal.press("G");
    await terminal.shows(/▸picker-999 .*EPP1/);
    await terminal.resize(140, 50);
    await terminal.shows("picker-970", "─".repeat(140), /1000\/1000\n$/);
    await terminal.resize(60, 12);
    await terminal.shows(/^ kubectl epp/, "▸picker-999", /1000\/1000\n$/);
    await terminal.type("/picker-42 !420\n");
    await terminal.shows(/\/9\n$/);
    await cluster.api("DELETE", `${pathIn("many")}/picker-429`);
    await terminal.shows(/\/8\n$/);
    expect(cluster.requests().filter(({ objectRef }) => objectRef?.namespace === "many").length).toBeLessThan(
      200,
    );
  });

  test("a namespace that may not be listed says so, and another can be chosen", async () => {
    await cluster.kubectl(["create", "role", "list", "--verb=list", "--resource=f5-epps"]);
    await cluster.kubectl(["create", "rolebinding", "list", "--role=list", "--user=lister"]);
    await eventually(() => cluster.kubectl(["get", "f5epp", "--as", "lister"]));
    await using terminal = await openPlugin(["tui", "--as", "lister"], { env: cluster.env });
    await terminal.shows("● live", "▸chat");
    await terminal.press("0");
    await terminal.shows("✗ no data", "forbidden");
    await terminal.press("n");
    await terminal.shows("Only some are listed");
    await terminal.type("/default\n\n");
    await terminal.shows("● live", "▸chat");
  });

  test("a lost connection shows as stale data with its age, and recovers", async () => {
    await using terminal = await openPlugin(["tui"], { env: cluster.env });
    await terminal.shows("● live", "▸chat");
    await cluster.restartApiServer(() => terminal.shows(/stale for \d+s/, "cannot reach", "▸chat"));
    await eventually(() => create("default", "later"));
    await terminal.shows("● live", "later");
  });
});
