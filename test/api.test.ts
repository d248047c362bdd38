import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { rootSchemas } from "../lib/cluster/api/crd.ts";
import { parseF5EPP } from "../lib/cluster/api/f5epp.ts";
import { renderF5EPP } from "../lib/controller/render/children.ts";
import { formatPath } from "../lib/core/schema/problem.ts";
import { startCluster } from "./harness/cluster.ts";
import { f5epp, inferencePool } from "./harness/fixtures.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";
import { BEYOND_CEL, INVALID, VALID } from "./spec-cases.ts";

const LIMITS = ["enum", "pattern", "minimum", "maximum", "minLength", "maxLength", "maxItems"];

const EVERY_RENDER_FLAG = [
  "--picker-shim",
  "--picker-tls-secret=tls",
  "--endpoint-picker-enable-secure-verify",
  "--fluent-bit-image=fluent-bit",
  "--fluent-bit-tls-secret=client",
];

const manifest = (spec, name = "chat") => JSON.parse(JSON.stringify(f5epp("default", name, spec)));
const blamed = (spec) =>
  renderF5EPP(manifest(spec), { pickerImage: "x" }).problems?.map(({ path }) => formatPath(path));

describe("validation offline", () => {
  test.each(Object.entries(VALID))("accepts %s", (_, spec) => expect(blamed(spec)).toBeUndefined());
  test.each(INVALID)("refuses %s (%#)", (field, spec) =>
    expect(new Set(blamed(spec))).toEqual(new Set([field])),
  );
  test.each(BEYOND_CEL)("refuses %s once merged (%#)", (field, spec) =>
    expect(blamed(spec)).toContain(field),
  );

  test("the table breaks every rule, and every limit of every field", () => {
    const problems = INVALID.flatMap(([, spec]) => parseF5EPP(manifest(spec)).problems);
    const refused = new Set(
      problems.map(({ path }) => path.filter((step) => typeof step === "string").join(".")),
    );
    const said = new Set(problems.map(({ message }) => message));
    const untested = (schema, path) => [
      ...(LIMITS.some((limit) => limit in schema) && !refused.has(path) ? [path] : []),
      ...(schema.required ?? []).map((name) => `${path}.${name}`).filter((field) => !refused.has(field)),
      ...(schema["x-kubernetes-validations"] ?? [])
        .map(({ message }) => message)
        .filter((message) => !said.has(message)),
      ...Object.entries(schema.properties ?? {}).flatMap(([name, child]) =>
        untested(child, `${path}.${name}`),
      ),
      ...(schema.items ? untested(schema.items, path) : []),
    ];
    // No single spec can break a rule about updates. It has a test of its own below.
    expect(untested(rootSchemas().spec, "spec")).toEqual([expect.stringContaining("poolRef is immutable")]);
  });

  test("fills in the documented defaults", () => {
    const { value } = parseF5EPP(
      manifest({
        tokenizer: { hfTokenSecret: { name: "hf" } },
        fluentBit: { enabled: true, output: { fluentd: { enabled: true, tls: { enabled: true } } } },
      }),
    );
    expect(value.spec).toEqual({
      poolRef: { name: "llama", group: "inference.networking.k8s.io", kind: "InferencePool" },
      engine: "vllm",
      mode: "aggregated",
      blockSize: 16,
      replicas: 1,
      tokenizer: { hfTokenSecret: { name: "hf", key: "token" } },
      server: { refreshMetricsInterval: "50ms", secureServing: false, metricsEndpointAuth: false },
      fluentBit: {
        enabled: true,
        fluentbit: {
          logLevel: "info",
          flushInterval: "5",
          input: { bufSize: "32k", intervalSec: 1, intervalNsec: 0 },
        },
        output: {
          stdout: true,
          fluentd: {
            enabled: true,
            port: 54321,
            timeAsInteger: true,
            tls: { enabled: true, verify: true, debug: 0 },
          },
        },
      },
    });
  });
});

suite("validation by the API server", CONTROL_PLANE, () => {
  const path = "/apis/inference.k8s.f5.com/v1alpha1/namespaces/default/f5-epps";
  let cluster;
  const submit = (spec) => cluster.api("POST", `${path}?dryRun=All&fieldValidation=Strict`, manifest(spec));
  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.epp(["install", "--crds-only"]);
  });
  afterAll(() => cluster.stop());

  test.each(Object.entries(VALID))("accepts %s, with the same defaults", async (_, spec) => {
    expect((await submit(spec)).spec).toEqual(parseF5EPP(manifest(spec)).value.spec);
  });

  test.each(INVALID)("refuses %s (%#)", async (field, spec) => {
    const { message } = await submit(spec).then(
      () => ({ message: "accepted" }),
      (error) => error,
    );
    expect(
      [`${field}:`, `unknown field \\"${field}\\"`].filter((mention) => message.includes(mention)),
      message,
    ).not.toBeEmpty();
  });

  test("stores what a CRD cannot judge, and reconcile answers Accepted=False", async () => {
    for (const [index, [, spec]] of BEYOND_CEL.entries())
      await cluster.api("POST", path, manifest(spec, `case-${index}`));
    expect((await cluster.epp(["reconcile"])).code).toBe(1);
    for (const [index, [field]] of BEYOND_CEL.entries()) {
      const { status } = await cluster.api("GET", `${path}/case-${index}`);
      expect(status.conditions[0]).toMatchObject({
        type: "Accepted",
        status: "False",
        reason: "InvalidSpec",
      });
      expect(status.conditions[0].message).toContain(`${field}:`);
    }
    expect((await cluster.get("deployments")).items).toEqual([]);
  });

  test("takes the children of every valid spec, and a second pass finds nothing to write", async () => {
    await cluster.installInferenceCrds();
    const namespace = await cluster.newNamespace();
    const objects = Object.values(VALID).flatMap((spec, index) => {
      const name = `pool-${index}`;
      return [inferencePool(namespace, name), f5epp(namespace, name, { ...spec, poolRef: { name } })];
    });
    const supplied = {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace, name: "mine" },
      data: {
        "pool.yaml": "plugins: [{ type: queue-scorer }]",
        "epp.yaml": "{ version: 1, engine: vllm, mode: aggregated, blockSize: 16 }",
      },
    };
    await cluster.apply(supplied, ...objects);
    const reconcile = () => cluster.epp(["reconcile", "-n", namespace, ...EVERY_RENDER_FLAG]);
    const { code, stderr } = await reconcile();
    expect(code, stderr).toBe(0);
    expect((await reconcile()).stdout.trimEnd().split("\n")).toEqual(
      Object.values(VALID).map(() => expect.stringMatching(/ unchanged$/)),
    );
  });

  test("poolRef is immutable", async () => {
    await cluster.api("POST", path, manifest({}));
    await cluster.api("PATCH", `${path}/chat`, { spec: { blockSize: 32 } });
    const change = cluster.api("PATCH", `${path}/chat`, { spec: { poolRef: { name: "other" } } });
    await expect(change).rejects.toThrow("poolRef is immutable");
  });
});
