import { existsSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { delimiter, join } from "node:path";
import { findHomeDir, KubeConfig } from "@kubernetes/client-node";
import { CannotRun, messageOf } from "../failure.ts";
import { suggest } from "../schema/problem.ts";

export interface ConnectionFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  as?: string;
  asGroup?: string[];
}

export interface Connection {
  context: string;
  server: string;
  /** The namespace to use where none is given. */
  namespace: string;
  /** Asked for on each request, since tokens expire. */
  credentials(): Promise<{
    headers: Headers;
    tls: Bun.TLSOptions;
    proxy?: { url: string; respectNoProxy: false } | false;
    /** To call after a 401. Says whether asking again may give other credentials. */
    rejected(): boolean;
  }>;
}

/**
 * Finds the cluster as kubectl does. The client library supplies only the credentials: under Bun its
 * own HTTP calls ignore the CA, and its serializer drops fields that it does not know.
 */
export function connect(flags: ConnectionFlags): Connection {
  const config = load(flags.kubeconfig);
  const name = flags.context ?? config.currentContext;
  const names = config.contexts.map((context) => context.name);
  if (!name)
    throw new CannotRun(`the kubeconfig has no current context; pass --context (${suggest("", names)})`);
  const context = config.getContextObject(name);
  if (!context) throw new CannotRun(`the kubeconfig has no context "${name}"; ${suggest(name, names)}`);
  config.setCurrentContext(name);
  const cluster = config.getCurrentCluster();
  if (!cluster || !URL.canParse(cluster.server)) {
    throw new CannotRun(
      `context "${name}" names no cluster with a server URL; mend it with "kubectl config set-cluster"`,
    );
  }

  return {
    context: name,
    server: cluster.server,
    namespace: flags.namespace || context.namespace || "default",
    async credentials() {
      const options: RequestOptions = { headers: {} };
      await config.applyToHTTPSOptions(options).catch((error) => {
        throw new CannotRun(
          `cannot get credentials for context "${name}" (${firstLine(error)}); log in again`,
        );
      });
      const headers = new Headers(options.headers as Record<string, string>);
      if (flags.as) headers.set("impersonate-user", flags.as);
      for (const group of flags.asGroup ?? []) headers.append("impersonate-group", group);
      const { ca, cert, key, rejectUnauthorized, servername: serverName } = options;
      return {
        headers,
        tls: { ca, cert, key, rejectUnauthorized, serverName } as Bun.TLSOptions,
        rejected: () => false,
      };
    },
  };
}

export function contextNames({ kubeconfig }: ConnectionFlags): string[] {
  return [...new Set(load(kubeconfig).contexts.map(({ name }) => name))];
}

function load(explicit: string | undefined): KubeConfig {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  // A pod's user may have no home.
  const home = findHomeDir();
  const defaults = listed.length > 0 || !home ? listed : [join(home, ".kube", "config")];
  const files = (explicit ? [explicit] : defaults.filter((file) => existsSync(file))).map(read);

  const config = new KubeConfig();
  if (files.length > 0) {
    // Lookups take the first entry of a name, which is kubectl's rule for merging too.
    config.loadFromOptions({
      clusters: files.flatMap((file) => file.clusters),
      users: files.flatMap((file) => file.users),
      contexts: files.flatMap((file) => file.contexts),
      currentContext: files.find((file) => file.currentContext)?.currentContext,
    });
  } else if (process.env.KUBERNETES_SERVICE_HOST) {
    config.loadFromCluster();
  }
  if (config.contexts.length === 0)
    throw new CannotRun("no cluster is configured; set KUBECONFIG, or pass --kubeconfig");
  return config;
}

function read(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    if (Bun.file(file).size > 0 || !existsSync(file)) config.loadFromFile(file);
  } catch (error) {
    throw new CannotRun(
      `cannot read the kubeconfig ${file} (${firstLine(error)}); mend it, or pass --kubeconfig`,
    );
  }
  return config;
}

/** The lines after the first quote the kubeconfig, credentials included. */
function firstLine(error: unknown): string {
  return messageOf(error).trim().split("\n")[0] ?? "";
}
