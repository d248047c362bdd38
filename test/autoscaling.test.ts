import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { ROOT } from "./harness/binary.ts";
import { user } from "./harness/chat.ts";
import { A, B, page, pickerOver, times } from "./harness/picker.ts";
import { freePorts, scratch, start } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";

const shipped = (name) => parse(readFileSync(join(ROOT, "deploy/autoscaling", name), "utf8"));
const trigger = shipped("keda.yaml").spec.triggers[0].metadata;
const adapterQuery = shipped("prometheus-adapter.values.yaml")
  .rules.external[0].metricsQuery.replace(
    "<<.Series>>",
    shipped("hpa.yaml").spec.metrics[0].external.metric.name,
  )
  .replace("<<.LabelMatchers>>", 'namespace="llm",name="llama"');

const QUEUED = {
  apiVersion: "llm-d.ai/v1",
  featureGates: ["flowControl"],
  plugins: [{ type: "concurrency-detector", parameters: { maxConcurrency: 2 } }],
  flowControl: { saturationDetector: { pluginRef: "concurrency-detector" } },
};

/** For each namespace: the pods' metrics, the configuration, and how many requests are open. */
const POOLS = {
  asleep: [{}, QUEUED, 0],
  waking: [{}, QUEUED, 3],
  refusing: [{}, undefined, 1],
  light: [{ [A]: page(0, 0.01), [B]: page() }, undefined, 1],
  overloaded: [{ [A]: page(32, 0.9), [B]: page(32, 0.9) }, undefined, 0],
  queueing: [{ [A]: page(), [B]: page() }, QUEUED, 10],
  blind: [{ [A]: undefined, [B]: undefined }, undefined, 4],
};

suite("the autoscaling queries, in Prometheus", ["prometheus"], () => {
  test("ask for the pods that each pool needs, and for nothing where its load is unknown", async () => {
    await using stack = new AsyncDisposableStack();
    const static_configs = [];
    for (const [namespace, [pages, config, requests]] of Object.entries(POOLS)) {
      const picker = stack.use(await pickerOver(pages, { poolName: "llama", config }));
      void times(requests, (index) => picker.start([user(`${index}`)], { model: "m" }));
      // Two targets stand for a leader and its standby.
      for (const pod of ["a", "b"]) {
        const headers = { "content-type": "text/plain; version=0.0.4" };
        const fetch = async () => new Response(await picker.metrics(), { headers });
        const { port } = stack.use(Bun.serve({ hostname: "127.0.0.1", port: 0, fetch }));
        static_configs.push({ targets: [`127.0.0.1:${port}`], labels: { namespace, pod } });
      }
    }
    const [port] = freePorts(1);
    const file = join(scratch(), "prometheus.yaml");
    await Bun.write(
      file,
      JSON.stringify({
        global: { scrape_interval: "2s" },
        scrape_configs: [{ job_name: "epp", static_configs }],
      }),
    );
    const prometheus = start([
      "prometheus",
      `--config.file=${file}`,
      `--storage.tsdb.path=${scratch()}`,
      `--web.listen-address=127.0.0.1:${port}`,
    ]);
    stack.defer(prometheus.stop);
    async function ask(query) {
      const url = `http://127.0.0.1:${port}/api/v1/query?${new URLSearchParams({ query })}`;
      const [sample] = (await (await fetch(url, { proxy: false })).json()).data.result;
      return sample && Number(sample.value[1]);
    }
    await prometheus.until(async () => expect(await ask("sum(up)")).toBe(static_configs.length));

    for (const query of [trigger.query, adapterQuery]) {
      const pods = {};
      for (const namespace of Object.keys(POOLS)) {
        const demand = await ask(query.replace('"llm"', `"${namespace}"`));
        pods[namespace] = demand && Math.ceil(demand / Number(trigger.threshold));
      }
      expect(pods).toEqual({
        asleep: 0,
        waking: 1,
        refusing: 1,
        light: 1,
        overloaded: 6,
        queueing: 8,
        blind: undefined,
      });
    }

    const ofLlmD = (name) => ask(`sum(llm_d_epp_${name}{namespace="queueing",pod="a"})`);
    expect(
      await Promise.all(
        ["request_running", "flow_control_queue_size", "flow_control_pool_saturation", "ready_endpoints"].map(
          ofLlmD,
        ),
      ),
    ).toEqual([4, 6, 1, 2]);
    expect(
      await ask('sum(llm_d_epp_flow_control_queue_size{namespace="waking",pod="a",model_name="m"})'),
    ).toBe(3);
  });
});
