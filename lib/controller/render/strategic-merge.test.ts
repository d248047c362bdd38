import { expect, test } from "bun:test";
import { NO_CLUSTER } from "../../../test/harness/binary.ts";
import { succeed } from "../../../test/harness/process.ts";
import { suite } from "../../../test/harness/suite.ts";
import { strategicMerge } from "./strategic-merge.ts";

const env = (...names) => names.map((name) => ({ name, value: name }));
const inContainer = (fields) => ({ spec: { containers: [{ name: "epp", ...fields }] } });

const BASE = {
  metadata: { labels: { app: "picker", tier: "edge" } },
  spec: {
    containers: [
      {
        name: "epp",
        env: env("A", "B", "C"),
        resources: { requests: { cpu: "100m", memory: "192Mi" } },
        securityContext: { capabilities: { drop: ["ALL"] } },
        volumeMounts: [{ name: "config", mountPath: "/etc/epp" }],
      },
    ],
    tolerations: [{ key: "gpu" }],
    volumes: [{ name: "config", configMap: { name: "config" } }],
  },
};

const PATCHES = {
  "a map key added and one removed": { metadata: { labels: { team: "search", tier: null } } },
  "one nested value": inContainer({ resources: { requests: { cpu: "2" } } }),
  "a map replaced": inContainer({ resources: { $patch: "replace", limits: { cpu: "1" } } }),
  "a map deleted": inContainer({ resources: { $patch: "delete" } }),
  "a sidecar": { spec: { containers: [{ name: "sidecar", image: "sidecar:1" }] } },
  "list items added": inContainer({ env: env("X", "Y") }),
  "list items changed, out of order": inContainer({ env: [...env("C", "X"), { name: "A", value: "new" }] }),
  "a list item deleted": inContainer({ env: [{ name: "B", $patch: "delete" }] }),
  "a list replaced": inContainer({ env: [{ $patch: "replace" }, ...env("X")] }),
  "a list merged by mountPath": inContainer({ volumeMounts: [{ mountPath: "/etc/epp", readOnly: true }] }),
  "a list with no merge key": { spec: { tolerations: [{ key: "spot" }] } },
  "a list of strings": inContainer({ securityContext: { capabilities: { drop: ["NET_RAW"] } } }),
  "retained keys": {
    spec: { volumes: [{ name: "config", $retainKeys: ["emptyDir", "name"], emptyDir: {} }] },
  },
};

suite("a strategic merge", ["kubectl"], () => {
  test.each(Object.entries(PATCHES))("agrees with kubectl on %s", async (_, template) => {
    const input = JSON.stringify({
      apiVersion: "v1",
      kind: "PodTemplate",
      metadata: { name: "a" },
      template: BASE,
    });
    const command = [
      "kubectl",
      "patch",
      "--local",
      "-f",
      "-",
      "-o",
      "json",
      "-p",
      JSON.stringify({ template }),
    ];
    const expected = JSON.parse(await succeed(command, { input, env: NO_CLUSTER })).template;
    expect(strategicMerge(BASE, template)).toEqual({ ok: true, value: expected });
  });
});
