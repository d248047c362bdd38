import { isLoopback } from "../../core/address.ts";
import { CannotRun } from "../../core/failure.ts";
import { suggest } from "../../core/schema/problem.ts";
import { CredentialCache } from "./credentials.ts";
import { type Cluster, loadKubeconfig, type User } from "./kubeconfig-file.ts";
import { type ProxyChoice, proxyFor } from "./proxy.ts";

export interface ConnectionFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  as?: string;
  asGroup?: string[];
}

/** A header may be repeated, as it is for each impersonated group. */
export type HeaderLists = Record<string, string[]>;

export interface Connection {
  context: string;
  server: string;
  /** The namespace to use where none is given. */
  namespace: string;
  /** Asked for on each request, since tokens expire. */
  credentials(): Promise<{
    headers: HeaderLists;
    tls: Bun.TLSOptions;
    proxy: ProxyChoice;
    /** To call after a 401. Says whether asking again may give other credentials. */
    rejected(): boolean;
  }>;
}

/** Finds the cluster as kubectl does. */
export async function connect(flags: ConnectionFlags): Promise<Connection> {
  const { currentContext, contexts, clusters, users } = await loadKubeconfig(flags.kubeconfig);
  const name = flags.context || currentContext;
  const names = contexts.map((context) => context.name);
  if (!name)
    throw new CannotRun(`the kubeconfig has no current context; pass --context (${suggest("", names)})`);
  const context = contexts.find((entry) => entry.name === name);
  if (!context) throw new CannotRun(`the kubeconfig has no context "${name}"; ${suggest(name, names)}`);
  const cluster = clusters.find((entry) => entry.name === (context.cluster ?? ""));
  const user: User = users.find((entry) => entry.name === (context.user ?? "")) ?? {
    name: "",
    file: context.file,
  };
  const server = cluster && serverOf(cluster);
  if (!server) {
    throw new CannotRun(
      `context "${name}" names no cluster with a server URL; fix it with "kubectl config set-cluster"`,
    );
  }

  // Credentials never cross a network in the clear.
  const isPrivate = server.protocol === "https:" || isLoopback(server.hostname);
  const cache = new CredentialCache(cluster, isPrivate ? user : { name: user.name, file: user.file });
  const impersonation = impersonationOf(user, flags);
  const verification = {
    rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
    serverName: cluster["tls-server-name"],
  };
  let proxy: Promise<ProxyChoice> | undefined;
  return {
    context: name,
    server: server.origin + server.pathname.replace(/\/+$/, ""),
    namespace: flags.namespace || context.namespace || "default",
    async credentials() {
      const credentials = await cache.get();
      const { authorization, ca, cert, key } = credentials;
      const headers = { ...impersonation, ...(authorization && { authorization: [authorization] }) };
      proxy ??= proxyFor(server, cluster["proxy-url"]);
      return {
        headers,
        tls: { ca, cert, key, ...verification },
        proxy: await proxy,
        rejected: () => cache.reject(credentials),
      };
    },
  };
}

export async function contextNames({ kubeconfig }: ConnectionFlags): Promise<string[]> {
  return [...new Set((await loadKubeconfig(kubeconfig)).contexts.map(({ name }) => name))];
}

function serverOf({ server = "" }: Cluster): URL | null {
  const url = URL.parse(server.includes("://") ? server : `http://${server}`);
  return url && /^https?:$/.test(url.protocol) ? url : null;
}

function impersonationOf(user: User, flags: ConnectionFlags): HeaderLists {
  const extras = Object.entries(user["as-user-extra"] ?? {}).map(([key, values]) => [
    `extra-${encodeURIComponent(key)}`,
    values,
  ]);
  const fields: Record<string, string | string[] | undefined> = {
    user: flags.as ?? user.as,
    uid: user["as-uid"],
    group: flags.asGroup ?? user["as-groups"],
    ...Object.fromEntries(extras),
  };
  const headers: HeaderLists = {};
  for (const [field, given] of Object.entries(fields)) {
    const values = [given || []].flat();
    if (values.some((value) => /\p{Cc}/u.test(value)))
      throw new CannotRun(`the ${field} to impersonate has a control character; remove it`);
    // Header values are bytes, and the server reads them as UTF-8.
    if (values.length > 0)
      headers[`impersonate-${field}`] = values.map((value) => Buffer.from(value).toString("latin1"));
  }
  return headers;
}
