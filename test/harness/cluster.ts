import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { INFERENCE_POOL } from "../../lib/cluster/api/kinds.ts";
import { ATTACHMENT_KINDS } from "../../lib/cluster/api/objectives.ts";
import { EPP, epp, ROOT } from "./binary.ts";
import { BRIDGE, isIsolated } from "./network.ts";
import { eventually, freePorts, run, scratch, start, succeed } from "./process.ts";

/** The project's own small CRDs, unless this names a folder with upstream's. */
const INFERENCE_CRDS = process.env.EPP_TEST_CRDS || join(ROOT, "testdata/crds");

const CONTROLLERS = [
  "deployment",
  "replicaset",
  "endpoint",
  "endpointslice",
  "garbagecollector",
  "serviceaccount",
  "root-ca-cert-publisher",
];

/** etcd and kube-apiserver with RBAC and an audit log, and on request kube-controller-manager. */
export async function startCluster({ apiServerFlags = [] } = {}) {
  const folder = scratch();
  const file = (name, content = undefined) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const host = isIsolated ? BRIDGE.address : "127.0.0.1";
  const [clientPort, peerPort, port] = freePorts(3);
  const [etcdUrl, peerUrl] = [clientPort, peerPort].map((number) => `http://127.0.0.1:${number}`);
  const server = `https://${host}:${port}`;
  const token = randomUUID();
  const caFile = file("apiserver.crt");
  const signingKey = file(
    "service-accounts.key",
    generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "sec1", format: "pem" }),
  );
  const auditPolicy = {
    apiVersion: "audit.k8s.io/v1",
    kind: "Policy",
    omitStages: ["ResponseStarted", "ResponseComplete"],
    rules: [{ level: "Metadata" }],
  };

  const etcd = start([
    "etcd",
    `--data-dir=${file("etcd")}`,
    `--listen-client-urls=${etcdUrl}`,
    `--advertise-client-urls=${etcdUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    "--experimental-watch-progress-notify-interval=1s",
  ]);
  const apiServerCommand = [
    "kube-apiserver",
    `--etcd-servers=${etcdUrl}`,
    `--bind-address=${host}`,
    `--advertise-address=${host}`,
    `--secure-port=${port}`,
    `--cert-dir=${folder}`,
    `--token-auth-file=${file("tokens.csv", `${token},admin,admin,system:masters\n`)}`,
    "--authorization-mode=RBAC",
    ...apiServerFlags,
    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    `--service-account-key-file=${signingKey}`,
    `--service-account-signing-key-file=${signingKey}`,
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--endpoint-reconciler-type=none",
    // etcd 3.4 cannot back it.
    "--feature-gates=WatchList=false",
    `--audit-policy-file=${file("audit-policy.json", JSON.stringify(auditPolicy))}`,
    `--audit-log-path=${file("audit.log")}`,
  ];

  async function api(method, path, body = undefined) {
    const response = await fetch(server + path, {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      },
      body: body && JSON.stringify(body),
      tls: { ca: readFileSync(caFile) },
      proxy: false,
    });
    const text = await response.text();
    if (!response.ok)
      throw Object.assign(new Error(`${method} ${path}: ${text}`), { status: response.status });
    return text.startsWith("{") ? JSON.parse(text) : text;
  }

  const served = ({ apiVersion, plural }) =>
    eventually(async () => {
      await api("GET", `/apis/${apiVersion}/${plural}`);
      const { resources } = await api("GET", `/apis/${apiVersion}`);
      if (!resources.some(({ name }) => name === plural)) throw new Error(`${plural} is not in discovery`);
    });

  async function startApiServer() {
    const started = start(apiServerCommand);
    await started.until(() => api("GET", "/readyz"));
    return started;
  }

  let apiServer = await startApiServer();
  let controllers;
  const kubeconfig = file(
    "kubeconfig",
    JSON.stringify({
      clusters: [{ name: "test", cluster: { server, "certificate-authority": caFile } }],
      users: [{ name: "admin", user: { token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "admin" } }],
      "current-context": "test",
    }),
  );
  const env = { KUBECONFIG: kubeconfig, KUBECACHEDIR: file("kubectl-cache") };
  const kubectl = (args, input = "") => succeed(["kubectl", ...args], { env, input });

  return {
    host,
    port,
    caFile,
    token,
    env,
    api,
    kubectl,
    tryKubectl: (args, input = "") => run(["kubectl", ...args], { env, input }),
    epp: (args) => epp(args, { env }),
    apply: (...objects) =>
      kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items: objects })),
    get: async (...args) =>
      JSON.parse(await kubectl(["get", ...args, "-o", "json", "--show-managed-fields"])),

    async newNamespace() {
      return (await api("POST", "/api/v1/namespaces", { metadata: { generateName: "test-" } })).metadata.name;
    },

    async installInferenceCrds(kinds = [INFERENCE_POOL, ...ATTACHMENT_KINDS]) {
      const files = readdirSync(INFERENCE_CRDS)
        .filter((name) => kinds.some(({ plural }) => name.endsWith(`${plural}.yaml`)))
        .map((name) => `--filename=${join(INFERENCE_CRDS, name)}`);
      await kubectl(["apply", "--server-side", ...files]);
      await Promise.all(kinds.map(served));
    },

    /** Makes a kind such as `{apiVersion, kind, plural}` storable, with any fields. Status is one of them. */
    async installSchemalessCrd(
      { apiVersion, kind, plural },
      { scope = "Namespaced", hasStatus = false } = {},
    ) {
      const [group, name] = apiVersion.split("/");
      const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
      await api("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
        metadata: { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved" } },
        spec: {
          group,
          scope,
          names: { kind, plural },
          versions: [
            { name, served: true, storage: true, schema, ...(hasStatus && { subresources: { status: {} } }) },
          ],
        },
      });
      await served({ apiVersion, plural });
    },

    async startWatch(args, program = EPP, as = { env }) {
      const watch = start([...program, "watch", ...args], as.env);
      await watch.until(() => watch.log().match(/"watching"/)[0]);
      return watch;
    },

    /** Start these after the CRDs: the garbage collector looks for new kinds only every 30 s. */
    async startControllers(names = CONTROLLERS) {
      controllers ??= start([
        "kube-controller-manager",
        `--kubeconfig=${kubeconfig}`,
        `--controllers=${names}`,
        `--root-ca-file=${caFile}`,
        "--leader-elect=false",
        "--secure-port=0",
      ]);
      await controllers.until(() => api("GET", "/api/v1/namespaces/default/serviceaccounts/default"));
    },

    /** Runs `meanwhile` with the API server down. */
    async restartApiServer(meanwhile = async () => {}) {
      await apiServer.stop();
      await meanwhile();
      apiServer = await startApiServer();
    },

    /** Every request that this product has made, from the API server's audit log. */
    requests() {
      return readFileSync(file("audit.log"), "utf8")
        .split("\n")
        .slice(0, -1)
        .filter((line) => line.includes('"userAgent":"kubectl-epp/'))
        .map((line) => JSON.parse(line));
    },

    writes() {
      return this.requests().filter(({ verb }) => !["get", "list", "watch"].includes(verb));
    },

    stop: () => Promise.all([controllers?.stop(), apiServer.stop(), etcd.stop()]),
  };
}
