import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { f5epp } from "../../../test/harness/fixtures.ts";
import { forAll } from "../../../test/harness/property.ts";
import { FROM_THE_FIELD } from "../../../test/spec-cases.ts";
import { formatPath } from "../../core/schema/problem.ts";
import { renderF5EPP } from "./children.ts";

const render = (spec = {}, options = {}) =>
  renderF5EPP(f5epp("llm", "chat", spec), { pickerImage: "epp:1", ...options });

function rendered(spec, options) {
  const { value, problems } = render(spec, options);
  expect(problems).toBeUndefined();
  const child = (kind) => value.children.find((object) => object.kind === kind);
  const { template } = child("Deployment").spec;
  const pod = template.spec;
  return {
    ...value,
    child,
    template,
    pod,
    container: (name) =>
      [...pod.containers, ...(pod.initContainers ?? [])].find((each) => each.name === name),
    volume: (name) => pod.volumes.find((volume) => volume.name === name),
    file: (name) => template.metadata.annotations[`kubectl-epp/${name}`],
    warned: value.warnings.map(({ path }) => formatPath(path)),
  };
}

describe("replicas", () => {
  const leaseVerbs = ({ child }) =>
    child("Role").rules.filter(({ resources }) => resources.includes("leases"));

  test("one holds no election, and has no right to a Lease", () => {
    const one = rendered();
    expect([one.container("epp").args, leaseVerbs(one), one.warned]).toEqual([["serve"], [], []]);
  });

  test("two elect a leader, and prefer different nodes", () => {
    const two = rendered({ replicas: 2 });
    expect(two.child("Deployment").spec.replicas).toBe(2);
    expect(two.container("epp").args).toContain("--leader-elect");
    expect(leaseVerbs(two)).toMatchObject([{ verbs: ["create"] }, { resourceNames: ["llama-epp"] }]);
    expect(Object.keys(two.pod.affinity)).toEqual(["podAntiAffinity"]);
  });
});

describe("tokenizer", () => {
  test("a claim replaces the temporary cache, is no child, and draws a rollout's pods to one node", () => {
    expect(rendered().volume("tokenizer-cache")).toEqual({ name: "tokenizer-cache", emptyDir: {} });
    const { volume, pod, children } = rendered({ replicas: 2, tokenizer: { cacheClaim: "models" } });
    expect(volume("tokenizer-cache")).toEqual({
      name: "tokenizer-cache",
      persistentVolumeClaim: { claimName: "models" },
    });
    expect(children).toHaveLength(6);
    expect(pod.securityContext.fsGroup).toBe(pod.securityContext.runAsGroup);
    expect(Object.keys(pod.affinity)).toEqual(["podAffinity"]);
  });

  test("the token's Secret is optional to the pod", () => {
    expect(rendered({ tokenizer: { hfTokenSecret: { name: "hf" } } }).container("epp").env).toContainEqual({
      name: "HF_TOKEN",
      valueFrom: { secretKeyRef: { name: "hf", key: "token", optional: true } },
    });
  });

  test.each([
    ["/models", []],
    ["/models/llama/", []],
    ["/models/llama/tokenizer.json", []],
    ["/models/llama-2", ["spec.tokenizer.path"]],
  ])("a local path, with a volume at %s, warns of %j", (mountPath, paths) => {
    const podTemplate = { spec: { containers: [{ name: "epp", volumeMounts: [{ name: "m", mountPath }] }] } };
    const tokenizer = { name: "llama", source: "local", path: "/models/llama" };
    expect(rendered({ tokenizer, podTemplate }).warned).toEqual(paths);
  });
});

describe("eppConfig", () => {
  const supplied = { eppConfig: { configMapRef: { name: "mine" } } };

  test("a supplied ConfigMap is mounted as it is, and no setting that it replaces rolls the pods", () => {
    const { child, volume, template, refs, resolved } = rendered(supplied);
    expect([child("ConfigMap"), volume("epp-config").configMap]).toEqual([undefined, { name: "mine" }]);
    expect([refs.configMap, resolved.configSource]).toEqual(["mine", "OperatorSupplied"]);
    expect(rendered({ ...supplied, blockSize: 64 }).template).toEqual(template);
  });

  test.each([
    { engine: "sglang" },
    { mode: "disaggregated" },
    { blockSize: 64 },
    { tokenizer: { name: "org/model" } },
    { server: { modelServerMetricsPort: 9000 } },
    { server: { refreshMetricsInterval: "1s" } },
    { eppConfig: { config: { featureGates: ["flowControl"] } } },
  ])("%j changes the generated files, and rolls the pods", (spec) => {
    const [before, after] = [rendered(), rendered(spec)];
    expect(after.child("ConfigMap").data).not.toEqual(before.child("ConfigMap").data);
    expect(after.template).not.toEqual(before.template);
  });

  test.each(Object.entries(FROM_THE_FIELD))("an override for %s arrives as it was written", (_, spec) => {
    const { plugins = [], schedulingProfiles = [] } = spec.eppConfig.config;
    const merged = Bun.YAML.parse(rendered(spec).child("ConfigMap").data["pool.yaml"]);
    for (const { type, name = type, parameters = {} } of plugins) {
      const found = merged.plugins.find((plugin) => (plugin.name ?? plugin.type) === name);
      if (parameters.$patch) expect(found).toBeUndefined();
      else expect(found.parameters ?? {}).toMatchObject(parameters);
    }
    for (const { name, plugins } of schedulingProfiles)
      expect(merged.schedulingProfiles.find((profile) => profile.name === name).plugins).toEqual(
        expect.arrayContaining(plugins),
      );
  });

  test("a patch cannot drop the digest that rolls the pods", () => {
    const patch = (annotations) => ({ podTemplate: { metadata: { annotations } } });
    expect(render(patch({ $patch: "replace" })).problems.map(({ path }) => path.at(-1))).toEqual([
      "kubectl-epp/config-digest",
    ]);
    expect(rendered(patch({ env: "test" })).template.metadata.annotations.env).toBe("test");
  });

  test("flowControl without its gate is warned of", () => {
    const config = { flowControl: { maxBytes: 1000 } };
    expect(rendered({ eppConfig: { config } }).warned).toEqual(["spec.eppConfig.config.flowControl"]);
    expect(rendered({ eppConfig: { config: { ...config, featureGates: ["flowControl"] } } }).warned).toEqual(
      [],
    );
  });
});

describe("what would have no effect", () => {
  const plugins = (...list) => ({ eppConfig: { config: { plugins: list } } });
  const deleting = (name) => ({ name, parameters: { $patch: "delete" } });
  const supplied = { eppConfig: { configMapRef: { name: "mine" } } };

  test.each([
    ["natsURL", { engine: "dynamo", natsURL: "http://nats:4222" }],
    ["natsURL", { engine: "dynamo", natsURL: "nats://a:4222,nats://b:4222" }],
    ["eppConfig.config.plugins[1]", plugins(deleting("queue-scorer"), deleting("zmq-wir"))],
    ["eppConfig.config.plugins[0]", plugins({ type: "session-affinity-scorer" })],
    ["eppConfig.config.plugins[0]", plugins({ type: "random-picker" })],
    ["tokenizer.name", { ...supplied, tokenizer: { name: "org/model" } }],
    ["server.modelServerMetricsPort", { ...supplied, server: { modelServerMetricsPort: 9000 } }],
    ["server.refreshMetricsInterval", { ...supplied, server: { refreshMetricsInterval: "1s" } }],
    ["podTemplate.nodeSelector", { podTemplate: { nodeSelector: { zone: "east" } } }],
    ["podTemplate.spec.containers.picker", { podTemplate: { spec: { containers: [{ name: "picker" }] } } }],
  ])("is warned of at %s (%#)", (path, spec) => expect(rendered(spec).warned).toEqual([`spec.${path}`]));

  test.each([
    ...Object.values(FROM_THE_FIELD),
    supplied,
    plugins(deleting("hcl-picker"), { type: "random-picker" }),
    { mode: "disaggregated", ...plugins(deleting("zmq-wire")) },
  ])("is told from what has one (%#)", (spec) => expect(rendered(spec).warned).toEqual([]));
});

describe("the shim", () => {
  const flags = (connection, options = {}) =>
    rendered({}, { pickerShim: true, connection, ...options })
      .container("shim")
      .args.filter((arg) => arg.startsWith("--endpoint-picker"));

  test("is absent unless asked for, and then has a port on the Service", () => {
    const ports = (options) =>
      rendered({}, options)
        .child("Service")
        .spec.ports.map(({ port }) => port);
    expect([rendered().container("shim"), ports({})]).toEqual([undefined, [9002, 9003, 9090]]);
    expect(ports({ pickerShim: true })).toContain(54800);
  });

  test("gets no argument for a default, and an explicit false", () => {
    expect(flags({ disableTLS: false, skipVerify: true }, { pickerTlsSecret: "tls" })).toEqual([]);
    expect(flags({ disableTLS: true, skipVerify: false }, { pickerTlsSecret: "tls" })).toEqual([
      "--endpoint-picker-disable-tls=true",
      "--endpoint-picker-tls-skip-verify=false",
    ]);
  });

  test("sees the authority, and never the picker's key", () => {
    const connection = { disableTLS: false, skipVerify: false };
    const { container, volume } = rendered({}, { pickerShim: true, pickerTlsSecret: "tls", connection });
    expect(container("shim").volumeMounts.map(({ name }) => volume(name).secret.items)).toEqual([
      [{ key: "ca.crt", path: "ca.crt" }],
    ]);
  });

  test("cannot be patched away", () => {
    const podTemplate = { spec: { containers: [{ name: "shim", $patch: "delete" }] } };
    expect(
      render({ podTemplate }, { pickerShim: true }).problems.map(({ path }) => formatPath(path)),
    ).toContain("spec.podTemplate.spec.containers.shim.args");
  });
});

describe("fluentBit", () => {
  const PLATFORM = { fluentBitImage: "platform:1", fluentBitTlsSecret: "platform" };
  const sidecar = (fields, options = PLATFORM) =>
    rendered({ fluentBit: { enabled: true, ...fields } }, options);
  const forwarding = (fields = {}) => ({
    output: { fluentd: { enabled: true, host: "logs", tls: { enabled: true }, ...fields } },
  });

  test("disabled, or with no image, it leaves the pod as it was", () => {
    const { template } = rendered();
    expect(sidecar({ enabled: false, ...forwarding() })).toMatchObject({ warned: [] });
    expect(sidecar({ enabled: false, ...forwarding() }).template).toEqual(template);
    expect(sidecar({ image: "" }, {}).template).toEqual(template);
    expect(sidecar({}, {}).warned).toEqual(["spec.fluentBit"]);
  });

  test("the spec's image and Secret come before the platform's", () => {
    const chosen = ({ container, volume }) => [
      container("fluent-bit").image,
      volume("fluent-bit-tls").secret.secretName,
    ];
    expect(chosen(sidecar(forwarding()))).toEqual(["platform:1", "platform"]);
    const own = { image: "own:1", ...forwarding({ tls: { enabled: true, secretName: "own" } }) };
    expect(chosen(sidecar(own))).toEqual(["own:1", "own"]);
  });

  test("no default request can exceed a limit that is given", () => {
    const resources = { limits: { memory: "16Mi" } };
    expect(sidecar({ resources }).container("fluent-bit").resources).toEqual(resources);
  });

  test.each([
    [{ fluentbit: { logLevel: "trace" } }, "log_level trace"],
    [{ fluentbit: { flushInterval: "0.5" } }, "flush 0.5"],
    [{ fluentbit: { input: { bufSize: "2MB" } } }, "buffer_chunk_size 2000000\n    buffer_max_size 2000000"],
    [
      { fluentbit: { input: { intervalSec: 2, intervalNsec: 1_050_000_000 } } },
      "refresh_interval 3.050000000",
    ],
    [{}, "name stdout"],
    [forwarding(), "host logs\n    port 54321\n    time_as_integer true"],
    [forwarding({ port: 24224, timeAsInteger: false }), "port 24224\n    time_as_integer false"],
    [forwarding({ tls: { enabled: true, verify: false, debug: 3 } }), "tls.verify false"],
    [forwarding({ tls: { enabled: true, debug: 3 } }), "tls.debug 3"],
  ])("%j sets %j", (fields, setting) => {
    const { file, warned } = sidecar(fields);
    expect(file("fluent-bit.conf") + file("forward.conf")).toContain(`    ${setting}\n`);
    expect(warned).toEqual([]);
  });

  test.each([
    ["output", { output: { stdout: false } }, PLATFORM],
    ["output.fluentd.host", forwarding({ host: "" }), PLATFORM],
    ["output.fluentd.tls", forwarding({ tls: undefined }), PLATFORM],
    ["output.fluentd.tls", forwarding({ tls: { enabled: false } }), PLATFORM],
    ["output.fluentd.tls", forwarding(), { fluentBitImage: "platform:1" }],
    ["fluentbit.flushInterval", { fluentbit: { flushInterval: "0" } }, PLATFORM],
    ["fluentbit.input.intervalSec", { fluentbit: { input: { intervalSec: 0 } } }, PLATFORM],
    ["fluentbit.input.bufSize", { fluentbit: { input: { bufSize: "99999999999999G" } } }, PLATFORM],
  ])("warns of %s, and forwards nothing (%#)", (path, fields, options) => {
    const { warned, file } = sidecar(fields, options);
    expect([warned, file("forward.conf")]).toEqual([[`spec.fluentBit.${path}`], undefined]);
  });

  test("a patch that puts the sidecar among containers is told where it is", () => {
    const patch = (list) => ({
      fluentBit: { enabled: true },
      podTemplate: { spec: { [list]: [{ name: "fluent-bit", imagePullPolicy: "Always" }] } },
    });
    expect(render(patch("containers"), PLATFORM).problems).toMatchObject([
      { message: expect.stringContaining("initContainers") },
    ]);
    expect(rendered(patch("initContainers"), PLATFORM).container("fluent-bit")).toMatchObject({
      image: "platform:1",
      imagePullPolicy: "Always",
    });
  });

  test.each([
    [
      "kubectl-epp/fluent-bit.conf",
      { metadata: { annotations: { "kubectl-epp/fluent-bit.conf": "[OUTPUT]" } } },
    ],
    [
      "initContainers.fluent-bit.args",
      { spec: { initContainers: [{ name: "fluent-bit", args: ["-o", "x"] }] } },
    ],
    ["initContainers", { spec: { initContainers: { name: "fluent-bit" } } }],
  ])("a patch cannot change %s", (path, podTemplate) => {
    const { problems } = render({ fluentBit: { enabled: true }, podTemplate }, PLATFORM);
    expect(problems.map(({ path }) => path.join("."))).toEqual([expect.stringContaining(path)]);
  });

  test("no text in a spec can add a line, a word or a variable to the configuration", () => {
    const shape = ({ file }) =>
      (file("fluent-bit.conf") + file("forward.conf")).replace(/(?<=^ {4}\S+ )[-\w.:/]+$/gm, "");
    const expected = shape(sidecar(forwarding()));
    const pieces = [
      "5",
      "k",
      "a",
      ".",
      "-",
      ":",
      "\n",
      "\r",
      " ",
      "\t",
      "#",
      "$",
      "{",
      "}",
      "@INCLUDE",
      "[OUTPUT]",
      "\0",
      "\u2028",
    ];
    const places = [
      (host) => forwarding({ host }),
      ...[
        (flushInterval) => ({ flushInterval }),
        (logLevel) => ({ logLevel }),
        (bufSize) => ({ input: { bufSize } }),
      ].map((place) => (text) => ({ ...forwarding(), fluentbit: place(text) })),
    ];
    let accepted = 0;
    const text = fc.string({ unit: fc.constantFrom(...pieces), minLength: 1, maxLength: 2 });
    forAll(
      [fc.constantFrom(...places), text],
      (place, tail) => {
        const fields = place(`5${tail}`);
        if (!render({ fluentBit: { enabled: true, ...fields } }, PLATFORM).ok) return;
        accepted++;
        expect(shape(sidecar(fields))).toBe(expected);
      },
      500,
    );
    expect(accepted).toBeGreaterThan(10);
  });
});
