// Each kubeconfig is given to the real kubectl too, and the API server must take both for the same user.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { KubeClient } from "../lib/cluster/kube/client.ts";
import { connect } from "../lib/cluster/kube/kubeconfig.ts";
import { CONFIG_MAP } from "../lib/cluster/kube/objects.ts";
import { epp } from "./harness/binary.ts";
import { createAuthority } from "./harness/certificates.ts";
import { startCluster } from "./harness/cluster.ts";
import { scratch, succeed } from "./harness/process.ts";
import { startHttpProxy, startSocksProxy } from "./harness/proxies.ts";
import { CONTROL_PLANE, suite } from "./harness/suite.ts";

const REVIEW = {
  apiVersion: "authentication.k8s.io/v1",
  kind: "SelfSubjectReview",
  plural: "selfsubjectreviews",
};
const EXEC_API = "client.authentication.k8s.io/v1";
const base64 = (text) => Buffer.from(text).toString("base64");

suite("kubeconfigs", CONTROL_PLANE, () => {
  let cluster;
  let certificate;
  beforeAll(async () => {
    const authority = await createAuthority();
    certificate = await authority.issue(["carol"]);
    cluster = await startCluster({ apiServerFlags: [`--client-ca-file=${authority.file}`] });
  });
  afterAll(() => cluster.stop());

  /** Saves a kubeconfig in a new folder, beside `files`. */
  function saved({
    user = { token: cluster.token },
    cluster: settings = {},
    files = {},
    encode = (config) => JSON.stringify(config),
  }) {
    const folder = scratch();
    const server = `https://${cluster.host}:${cluster.port}`;
    const config = {
      "current-context": "c",
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
      clusters: [{ name: "c", cluster: { server, "certificate-authority": cluster.caFile, ...settings } }],
      users: [{ name: "u", user }],
    };
    for (const [name, content] of Object.entries({ ...files, config: encode(config) }))
      writeFileSync(join(folder, name), content, { mode: 0o700 });
    return join(folder, "config");
  }

  const clientOf = async (kubeconfig) => new KubeClient(await connect({ kubeconfig }), "test", 30_000);
  const whoami = async (client) => (await client.create(REVIEW, { metadata: {} })).status.userInfo;
  const kubectlWhoami = async (KUBECONFIG) =>
    JSON.parse(
      await succeed(["kubectl", "auth", "whoami", "--output=json"], { env: { ...cluster.env, KUBECONFIG } }),
    ).status.userInfo;
  const beside = (kubeconfig, name) => join(kubeconfig, "..", name);

  /** A plugin that prints the file `answer`, and notes each run. */
  const plugin = (status, exec = {}) => ({
    user: { exec: { apiVersion: EXEC_API, command: "./plugin", interactiveMode: "Never", ...exec } },
    files: {
      plugin:
        '#!/bin/sh\ncd "$(dirname "$0")"\necho "$KUBERNETES_EXEC_INFO" >>info\necho "$1 $REGION" >>runs\ncat answer',
      answer: JSON.stringify({ apiVersion: EXEC_API, kind: "ExecCredential", status }),
    },
  });

  const FORMS = {
    "a relative tokenFile": () => [
      "admin",
      { user: { tokenFile: "token" }, files: { token: `${cluster.token}\n` } },
    ],
    "a tokenFile beside a stale token": () => [
      "admin",
      { user: { token: "stale", tokenFile: "token" }, files: { token: cluster.token } },
    ],
    "relative certificate files": () => [
      "carol",
      {
        user: { "client-certificate": "tls.crt", "client-key": "tls.key" },
        cluster: { "certificate-authority": "server.crt" },
        files: { ...certificate.files, "server.crt": readFileSync(cluster.caFile) },
      },
    ],
    "inline certificates": () => [
      "carol",
      {
        user: {
          "client-certificate-data": base64(certificate.cert),
          "client-key-data": base64(certificate.key),
        },
        cluster: {
          "certificate-authority": null,
          "certificate-authority-data": base64(readFileSync(cluster.caFile)),
        },
      },
    ],
    "a plugin that gives a certificate": () => [
      "carol",
      plugin({ clientCertificateData: certificate.cert, clientKeyData: certificate.key }),
    ],
    "impersonation of a user, a uid, groups and extras": () => [
      "Zoë 李",
      {
        user: {
          token: cluster.token,
          as: "Zoë 李",
          "as-uid": "7",
          "as-groups": ["dev", "ops"],
          "as-user-extra": { "example.org/scope": ["a", "b"] },
        },
      },
    ],
    "impersonation of one user": () => ["Zoë 李", { user: { token: cluster.token, as: "Zoë 李" } }],
    "YAML 1.1, nulls and unfinished entries, saved as UTF-16": () => [
      "admin",
      {
        cluster: { "certificate-authority": "", "insecure-skip-tls-verify": "FLAG" },
        encode(config) {
          config.clusters.push({ name: "unfinished", cluster: { server: "" } });
          config.contexts.push({ name: "unfinished", context: { cluster: "", user: null } });
          const text = Bun.YAML.stringify({ ...config, preferences: null }, null, 2).replace("FLAG", "yes");
          return Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
        },
      },
    ],
  };

  test.each(Object.keys(FORMS))("%s", async (form) => {
    const [username, parts] = FORMS[form]();
    const kubeconfig = saved(parts);
    const user = await whoami(await clientOf(kubeconfig));
    expect(user.username).toBe(username);
    expect(user).toEqual(await kubectlWhoami(kubeconfig));
  });

  test("a plugin is told what kubectl tells it, and runs once for many requests", async () => {
    const exec = { provideClusterInfo: true, args: ["login"], env: [{ name: "REGION", value: "east" }] };
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "a" } }];
    const kubeconfig = saved({ ...plugin({ token: cluster.token }, exec), cluster: { extensions } });
    const client = await clientOf(kubeconfig);
    await Promise.all([whoami(client), whoami(client)]).then(() => whoami(client));
    expect(readFileSync(beside(kubeconfig, "runs"), "utf8")).toBe("login east\n");
    await kubectlWhoami(kubeconfig);
    const [ours, theirs] = Bun.JSONL.parse(readFileSync(beside(kubeconfig, "info"), "utf8"));
    expect(ours).toEqual(theirs);
  });

  test("a plugin runs again once its token has expired", async () => {
    const kubeconfig = saved(plugin({ token: cluster.token, expirationTimestamp: "2001-01-01T00:00:00Z" }));
    const client = await clientOf(kubeconfig);
    await whoami(client).then(() => whoami(client));
    expect(readFileSync(beside(kubeconfig, "runs"), "utf8")).toBe(" \n \n");
  });

  test("a token that was rotated, in a file or by a plugin, is taken up without a failed request", async () => {
    const byFile = saved({ user: { tokenFile: "token" }, files: { token: "revoked" } });
    const byPlugin = saved(plugin({ token: "revoked" }));
    const clients = await Promise.all([byFile, byPlugin].map(clientOf));
    for (const client of clients) await expect(whoami(client)).rejects.toThrow("rejected these credentials");
    writeFileSync(beside(byFile, "token"), cluster.token);
    writeFileSync(beside(byPlugin, "answer"), plugin({ token: cluster.token }).files.answer);
    for (const client of clients) expect((await whoami(client)).username).toBe("admin");
  });

  test.each([
    [
      "a missing plugin",
      plugin({}, { command: "no-such-plugin", installHint: "get it from\nyour cloud" }),
      "was not found; get it from your cloud",
    ],
    [
      "a plugin that prints a bare token",
      { ...plugin({}), files: { plugin: "#!/bin/sh\necho hunter2" } },
      "printed no ExecCredential",
    ],
    [
      "a plugin that fails",
      { ...plugin({}), files: { plugin: "#!/bin/sh\necho session over >&2; exit 3" } },
      /session over\n.*exited with 3/,
    ],
    ["a plugin that needs a terminal", plugin({}, { interactiveMode: "Always" }), "needs a terminal"],
    ["a token pasted with a line break", { user: { token: "hunter2\nmore" } }, "copy it again"],
    ["a missing tokenFile", { user: { tokenFile: "gone" } }, "gone (ENOENT)"],
    [
      "a removed auth-provider",
      { user: { "auth-provider": { name: "gcp" } } },
      "use your cloud's exec plugin",
    ],
    ["a field of the wrong type", { user: { token: ["hunter2"] } }, "users[0].user.token"],
    [
      "an unknown kind of proxy",
      { cluster: { "proxy-url": "ftp://me:hunter2@127.0.0.1" } },
      "proxy-url is not",
    ],
  ])("%s is named, and no secret is", async (_, parts, cause) => {
    const { code, stderr } = await epp(["status", "--kubeconfig", saved(parts)]);
    expect(stderr).toMatch(cause);
    expect([code, stderr.includes("hunter2")]).toEqual([2, false]);
  });

  test.each([
    ["http", startHttpProxy],
    ["socks5", startSocksProxy],
  ])("an %s proxy is used from proxy-url and from the environment", async (scheme, startProxy) => {
    using proxy = await startProxy(cluster);
    // Only the proxy can reach this name.
    const remote = { server: "https://cluster.invalid:6443", "tls-server-name": "kubernetes" };
    const url = `${scheme}://${proxy.address}`;
    const user = { token: cluster.token, as: "dana", "as-groups": ["system:masters", "ops"] };
    const configured = saved({ cluster: { ...remote, "proxy-url": url }, user });
    expect(await whoami(await clientOf(configured))).toEqual(await kubectlWhoami(configured));

    for (const env of [
      { KUBECONFIG: saved({ cluster: { ...remote, "proxy-url": url } }), NO_PROXY: "*", no_proxy: "" },
      { KUBECONFIG: saved({ cluster: remote }), HTTPS_PROXY: url, NO_PROXY: "", no_proxy: "" },
    ])
      expect((await epp(["status"], { env })).stderr).toContain("no F5EPP CRD");
    expect(new Set(proxy.asked)).toEqual(new Set(["cluster.invalid:6443"]));

    const before = proxy.asked.length;
    const direct = { ...cluster.env, HTTPS_PROXY: url, NO_PROXY: `${cluster.host}/24`, no_proxy: "" };
    expect((await epp(["status"], { env: direct })).stderr).toContain("no F5EPP CRD");
    expect(proxy.asked).toHaveLength(before);
  });

  test("a watch streams under several groups too, and ends when it is told to", async () => {
    const client = await clientOf(
      saved({ user: { token: cluster.token, as: "dana", "as-groups": ["system:masters", "ops"] } }),
    );
    const scope = { namespace: await cluster.newNamespace() };
    const stop = new AbortController();
    const events = client.watch(
      CONFIG_MAP,
      scope,
      (await client.list(CONFIG_MAP, scope)).resourceVersion,
      stop.signal,
    );
    await client.create(CONFIG_MAP, { metadata: { ...scope, name: "a" } });
    expect((await events.next()).value.object.metadata.name).toBe("a");
    const next = events.next();
    stop.abort();
    await expect(next).rejects.toThrow();
  });

  test("each file of a KUBECONFIG list keeps its own folder for relative paths", async () => {
    const first = saved({ encode: ({ users: _, ...rest }) => JSON.stringify(rest) });
    const second = saved({
      user: { tokenFile: "token" },
      files: { token: cluster.token },
      cluster: { server: "https://127.0.0.1:1" },
    });
    const KUBECONFIG = [first, second].join(delimiter);
    expect((await kubectlWhoami(KUBECONFIG)).username).toBe("admin");
    expect((await epp(["status"], { env: { KUBECONFIG } })).stderr).toContain("no F5EPP CRD");
  });

  test("an expired OIDC token is refreshed, and saved where kubectl finds it", async () => {
    await cluster.kubectl(["create", "serviceaccount", "oidc"]);
    // Any JWT that the API server accepts can play the id-token.
    const idToken = (await cluster.kubectl(["create", "token", "oidc"])).trim();
    const grants = [];
    using issuer = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      routes: {
        "/.well-known/openid-configuration": ({ url }) =>
          Response.json({ token_endpoint: new URL("/token", url) }),
        "/token": async (request) => {
          grants.push((await request.formData()).get("refresh_token"));
          return Response.json({ id_token: idToken, refresh_token: "second" });
        },
      },
    });
    const config = {
      "idp-issuer-url": issuer.url.href,
      "client-id": "kubectl",
      "refresh-token": "first",
      "id-token": `e30.${base64('{"exp":1000}')}.x`,
    };
    const kubeconfig = saved({ user: { "auth-provider": { name: "oidc", config } } });
    const user = await whoami(await clientOf(kubeconfig));
    expect(await kubectlWhoami(kubeconfig)).toEqual(user);
    expect([user.username, grants]).toEqual(["system:serviceaccount:default:oidc", ["first"]]);
    expect(readFileSync(kubeconfig, "utf8")).toContain("second");
  });
});
