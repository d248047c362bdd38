import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, parseAllDocuments } from "yaml";
import { VERSION } from "../lib/core/version.ts";
import { CHART, generatedFiles } from "../scripts/chart.ts";
import { epp, NO_CLUSTER } from "./harness/binary.ts";
import { run } from "./harness/process.ts";
import { suite } from "./harness/suite.ts";

const inChart = (path) => parse(readFileSync(join(CHART, path), "utf8"));

test("the chart's generated files are current; if not, run bun scripts/chart.ts", () => {
  for (const [path, content] of Object.entries(generatedFiles()))
    expect(inChart(path), path).toEqual(JSON.parse(JSON.stringify(content)));
  expect(inChart("Chart.yaml")).toMatchObject({ version: VERSION, appVersion: VERSION });
});

const template = (values) =>
  run(["helm", "template", "epp", CHART, "-n", "ops", "--kube-version=1.34.0", "-f", "-"], {
    input: JSON.stringify({ image: "epp:1", ...values }),
    env: NO_CLUSTER,
  });

/** By kind and name, less the marks that say who installed them. Helm makes the namespace by itself. */
function objectsIn({ code, stdout, stderr }) {
  expect(code, stderr).toBe(0);
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  return Object.fromEntries(
    objects
      .filter((object) => object && object.kind !== "Namespace")
      .map(({ metadata: { name, namespace, labels }, ...object }) => {
        const own = object.kind === "CustomResourceDefinition" ? {} : labels;
        return [
          `${object.kind} ${namespace}/${name}`,
          { ...object, ...own, "app.kubernetes.io/managed-by": "" },
        ];
      }),
  );
}

const VERIFYING = "--picker-shim --picker-tls-secret=tls --endpoint-picker-tls-skip-verify=false";
const shim = { shim: true, tlsSecret: "tls" };

suite("the chart", ["helm"], () => {
  test.each([
    ["", {}],
    ["--namespaces=ops,123", { namespaces: ["ops", "123"] }],
    ["--controllers=networkfunctionreplicaset", { controllers: ["networkfunctionreplicaset", "f5epp"] }],
    [
      "--controllers=networkfunctionreplicaset,-f5epp --namespaces=p4",
      { controllers: ["networkfunctionreplicaset"], namespaces: ["p4"] },
    ],
    [
      "--replicas=2 --log-level=debug --take-over --image-pull-secret=a --image-pull-secret=1",
      { replicas: 2, logLevel: "debug", takeOver: true, imagePullSecrets: ["a", "1"] },
    ],
    [
      "--picker-image=p:2 --fluent-bit-image=f:3 --fluent-bit-tls-secret=client",
      { picker: { image: "p:2" }, fluentBit: { image: "f:3", tlsSecret: "client" } },
    ],
    [VERIFYING, { picker: shim, endpointPicker: { skipVerify: false } }],
    [VERIFYING, { picker: shim, endpointPicker: { enableSecureVerify: true } }],
    [VERIFYING, { picker: shim, endpointPicker: { enableSecureVerify: true, skipVerify: false } }],
    ["", { endpointPicker: { enableSecureVerify: false } }],
    [
      "--endpoint-picker-disable-tls --endpoint-picker-enable-secure-verify",
      { endpointPicker: { disableTLS: true, enableSecureVerify: true } },
    ],
  ])("matches install %s for %j", async (flags, values) => {
    const install = [
      "install",
      "--dry-run=client",
      "-n",
      "ops",
      "--image=epp:1",
      ...flags.split(" ").filter(Boolean),
    ];
    const [ours, helms] = (await Promise.all([epp(install), template(values)])).map(objectsIn);
    expect(Object.keys(ours)).toContain("Deployment ops/kubectl-epp-controller");
    expect(helms).toEqual(ours);
  });

  test.each([
    [{ image: "" }, "deploy/Dockerfile"],
    [{ endpointPicker: { skipVerify: true, enableSecureVerify: true } }, "contradicts"],
    [{ endpointPicker: { skipVerify: false, enableSecureVerify: false } }, "contradicts"],
    [{ endpointPicker: { skipVerify: "false" } }, "skipVerify"],
    [{ endpointPicker: { disableTls: true } }, "disableTls"],
    [{ picker: { tlsSecret: "a\n- --take-over" } }, "tlsSecret"],
  ])("refuses %j", async (values, cause) => {
    expect(await template(values)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  });
});
