// For tests of the controller: its ServiceAccount, quick access to objects, and a tap on its requests.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathOf } from "../../lib/cluster/kube/transport.ts";
import { CONTROLLER_NAME, DEFAULT_CONTROLLER_NAMESPACE } from "../../lib/controller/install/names.ts";
import { CHILD_KINDS } from "../../lib/controller/render/children.ts";
import { scratch } from "./process.ts";

function envFor(cluster, token, namespace) {
  const KUBECONFIG = join(scratch(), "kubeconfig");
  const config = {
    clusters: [{ name: "test", cluster }],
    users: [{ name: "controller", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "controller", namespace } }],
    "current-context": "test",
  };
  writeFileSync(KUBECONFIG, JSON.stringify(config));
  return { KUBECONFIG };
}

/** Runs `install`, and gives the credentials of exactly the ServiceAccount that it made. */
export async function installController(cluster, args = [], home = DEFAULT_CONTROLLER_NAMESPACE) {
  const { code, stderr } = await cluster.epp(["install", "--image", "kubectl-epp:test", "-n", home, ...args]);
  if (code !== 0) throw new Error(stderr);
  const path = `/api/v1/namespaces/${home}/serviceaccounts/${CONTROLLER_NAME}/token`;
  const { token } = (await cluster.api("POST", path, { spec: {} })).status;
  const server = `https://${cluster.host}:${cluster.port}`;
  return { token, home, env: envFor({ server, "certificate-authority": cluster.caFile }, token, home) };
}

/** One namespace's objects, without the cost of starting kubectl. */
export function objectsIn(cluster, namespace) {
  const at = (kind, ...subpath) => pathOf(kind, { namespace, subpath });
  const list = async (kind) => (await cluster.api("GET", at(kind))).items;
  return {
    list,
    get: (kind, name) => cluster.api("GET", at(kind, name)),
    create: (kind, object) => cluster.api("POST", at(kind), object),
    patch: (kind, name, change, ...subresource) =>
      cluster.api("PATCH", at(kind, name, ...subresource), change),
    remove: (kind, name) => cluster.api("DELETE", at(kind, name)),

    /** Whatever is named like a child, as `Kind/name <- owners' uids`. */
    async children() {
      const describe = async (kind) =>
        (await list(kind))
          .filter(({ metadata }) => metadata.name.includes("-epp"))
          .map(
            ({ metadata }) =>
              `${kind.kind}/${metadata.name} <- ${metadata.ownerReferences?.map(({ uid }) => uid)}`,
          );
      return (await Promise.all(CHILD_KINDS.map(describe))).flat().sort();
    },
  };
}

/**
 * Stands between the controller and the real API server. `before` may delay a request or change its URL,
 * and while `muted` is set the watches' events are lost.
 */
export function startTap(cluster, { token, home }) {
  const watches = new Set();
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    error: () => new Response(null, { status: 502 }),
    async fetch(request) {
      const { method, headers } = request;
      const url = new URL(request.url);
      const body = method === "GET" ? undefined : await request.bytes();
      await tap.before(method, url);
      const response = await fetch(`https://${cluster.host}:${cluster.port}${url.pathname}${url.search}`, {
        method,
        body,
        headers: {
          authorization: headers.get("authorization"),
          "content-type": headers.get("content-type") ?? "",
        },
        tls: { ca: readFileSync(cluster.caFile) },
        proxy: false,
      });
      if (!url.searchParams.has("watch"))
        return new Response(await response.bytes(), { status: response.status });
      const filter = new TransformStream({
        start: (stream) => void watches.add(stream),
        transform: (chunk, stream) => void (tap.muted || stream.enqueue(chunk)),
      });
      return new Response(response.body.pipeThrough(filter), { status: response.status });
    },
  });
  const tap = {
    env: envFor({ server: server.url.origin }, token, home),
    muted: false,
    before: async (_method, _url) => {},
    /** Ends every watch as the API server does when its time is up. */
    endWatches() {
      for (const stream of watches) stream.terminate();
      watches.clear();
    },
    [Symbol.dispose]: () => void server.stop(true),
  };
  return tap;
}
