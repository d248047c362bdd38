import { afterAll, beforeAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { ControllerMetrics } from "../lib/controller/reconcile/metrics.ts";
import { ROOT, startServe } from "./harness/binary.ts";
import { eventually, freePorts, scratch, start, succeed } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";

const RULES = join(ROOT, "deploy/prometheus/alerts.yaml");
const alerts = parse(readFileSync(RULES, "utf8")).groups.flatMap(({ rules }) => rules);
const { panels } = await Bun.file(join(ROOT, "deploy/grafana/picker.json")).json();
const queries = panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));

async function saved(content) {
  const file = join(scratch(), "file.yaml");
  await Bun.write(file, JSON.stringify(content));
  return file;
}

const attempts = (status) => `inference_extension_scheduler_attempts_total{status="${status}"}`;
const [ZERO, ONE, SLOW, FAST] = ["0x40", "1x40", "0+1x40", "0+100x40"];

/** For each alert: series that do not raise it, and the change that does. */
const CASES = {
  EppTokenizerFailed: [
    { 'epp_tokenizer_state{state="ready"}': ONE },
    { 'epp_tokenizer_state{state="failed"}': ONE },
  ],
  EppPromptsNotTokenized: [
    { 'epp_prefix_requests_total{level="bytes"}': FAST, 'epp_tokenizer_state{state="off"}': ONE },
    { 'epp_tokenizer_state{state="ready"}': ONE },
  ],
  EppEndpointMetricsDown: [{ epp_endpoint_metrics_up: ONE }, { epp_endpoint_metrics_up: ZERO }],
  EppCacheEventsDown: [{ epp_endpoint_events_up: ONE }, { epp_endpoint_events_up: ZERO }],
  EppCacheEventsDropped: [
    { epp_cache_events_total: FAST, epp_cache_events_dropped_total: SLOW },
    { epp_cache_events_dropped_total: FAST },
  ],
  EppEndpointEjected: [
    { 'epp_endpoint_ejected{reason="asleep"}': ONE },
    { 'epp_endpoint_ejected{reason="server-error"}': ONE },
  ],
  EppEndpointErrors: [
    { epp_endpoint_responses_total: FAST, 'epp_endpoint_errors_total{reason="rejected"}': FAST },
    { 'epp_endpoint_errors_total{reason="server-error"}': FAST },
  ],
  EppEndpointSlow: [{ epp_endpoint_slowness_ratio: "1.3x40" }, { epp_endpoint_slowness_ratio: "2x40" }],
  EppPredictionsOff: [{ epp_endpoint_predictions_off: ZERO }, { epp_endpoint_predictions_off: ONE }],
  EppBypassed: [
    { [attempts("success")]: SLOW, inference_pool_average_running_requests: ONE },
    { [attempts("success")]: ONE },
  ],
  EppConnectionsRejected: [{ epp_rejected_connections_total: ONE }, { epp_rejected_connections_total: SLOW }],
  EppNoEndpoints: [{ inference_pool_ready_pods: ONE }, { inference_pool_ready_pods: ZERO }],
  EppRefusingRequests: [
    { [attempts("success")]: FAST, [attempts("failure")]: SLOW },
    { [attempts("failure")]: FAST },
  ],
  EppControllerLeaderless: [
    { 'epp_controller_leader{pod="a"}': ONE, 'epp_controller_leader{pod="b"}': ZERO },
    { 'epp_controller_leader{pod="a"}': ZERO },
  ],
  EppControllerStale: [{ epp_controller_stale_caches: ZERO }, { epp_controller_stale_caches: ONE }],
  EppNotAvailable: [
    { 'epp_controller_f5epps{reason="Available"}': ONE },
    { 'epp_controller_f5epps{reason="PoolNotFound"}': ONE },
  ],
};

suite("the dashboard and the alerts", ["prometheus", "promtool"], () => {
  const stack = new AsyncDisposableStack();
  let ask;
  beforeAll(async () => {
    // A picker whose tokenizer is absent, and whose one endpoint does not answer.
    const [silent, port] = freePorts(2);
    const settings = await saved({ tokenizer: { name: "absent", source: "local", path: scratch() } });
    const picker = await startServe(["--endpoints", `127.0.0.1:${silent}`, "--epp-config", settings]);
    stack.defer(picker.stop);
    const metrics = new ControllerMetrics({
      leading: () => true,
      queueDepth: () => 0,
      staleCaches: () => [],
      f5epps: () => [],
    });
    const controller = stack.use(Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => metrics.page() }));

    const { ports } = JSON.parse(picker.log().match(/^.*"serving".*$/m)[0]);
    const targets = [ports.metrics, controller.port].map((number) => `127.0.0.1:${number}`);
    const config = await saved({
      global: { scrape_interval: "2s" },
      rule_files: [RULES],
      scrape_configs: [
        {
          job_name: "epp",
          static_configs: [{ targets, labels: { namespace: "llm", service: "llama-epp" } }],
        },
      ],
    });
    const flags = [
      `--config.file=${config}`,
      `--storage.tsdb.path=${scratch()}`,
      `--web.listen-address=127.0.0.1:${port}`,
    ];
    const prometheus = start(["prometheus", ...flags]);
    stack.defer(prometheus.stop);
    ask = async (path, query = {}) => {
      const response = await fetch(`http://127.0.0.1:${port}/api/v1/${path}?${new URLSearchParams(query)}`, {
        proxy: false,
      });
      const { status, error, data } = await response.json();
      expect(status, error).toBe("success");
      return data;
    };
    await prometheus.until(async () =>
      expect((await ask("query", { query: "up == 1" })).result).toHaveLength(2),
    );
  });
  afterAll(() => stack.disposeAsync());

  test("use only series that the picker or the controller declares", async () => {
    const declared = Object.entries(await ask("metadata")).flatMap(([name, [{ type }]]) =>
      type === "histogram" ? ["_bucket", "_sum", "_count"].map((suffix) => name + suffix) : name,
    );
    const used = [...queries, ...alerts.map(({ expr }) => expr)]
      .join(" ")
      .match(/\b(epp|inference|process)_\w+/g);
    expect(used.length).toBeGreaterThan(40);
    expect(used.filter((name) => !declared.includes(name))).toEqual([]);
  });

  test("Prometheus runs every panel's query, and the first shows the broken tokenizer", async () => {
    const variables = { namespace: "llm", service: "llama-epp", __rate_interval: "1m" };
    const run = (query) => ask("query", { query: query.replace(/\$(\w+)/g, (_, name) => variables[name]) });
    await Promise.all(queries.map(run));
    await eventually(async () =>
      expect((await run(queries[0])).result).toMatchObject([{ metric: { state: "failed" } }]),
    );
  });

  test("the broken picker meets the conditions of just its own alerts", async () => {
    await eventually(async () => {
      const results = await Promise.all(alerts.map(({ expr }) => ask("query", { query: expr })));
      expect(alerts.filter((_, index) => results[index].result.length > 0).map(({ alert }) => alert)).toEqual(
        ["EppTokenizerFailed", "EppEndpointMetricsDown", "EppCacheEventsDown"],
      );
    });
  });

  test("each alert fires on its fault, and not without it", async () => {
    const tests = alerts.flatMap(({ alert }) => {
      const [healthy, fault] = CASES[alert];
      return [healthy, { ...healthy, ...fault }].map((given, firing) => ({
        name: alert,
        interval: "1m",
        input_series: Object.entries(given).map(([series, values]) => ({ series, values })),
        promql_expr_test: [
          {
            expr: `count(ALERTS{alertname="${alert}", alertstate="firing"}) or vector(0)`,
            eval_time: "30m",
            exp_samples: [{ labels: "{}", value: firing }],
          },
        ],
      }));
    });
    expect(
      await succeed(["promtool", "test", "rules", await saved({ rule_files: [RULES], tests })]),
    ).toContain("SUCCESS");
  });
});
