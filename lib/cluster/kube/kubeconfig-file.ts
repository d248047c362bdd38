// Reads and merges kubeconfig files by kubectl's rules.
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { parseAllDocuments } from "yaml";
import { z } from "zod";
import { CannotRun, messageOf } from "../../core/failure.ts";
import { formatPath, type Path } from "../../core/schema/problem.ts";

const SERVICE_ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";

/** kubectl writes `null` for what is unset, and takes an empty string for it too. */
function optional<S extends z.ZodType>(schema: S): z.ZodType<z.output<S> | undefined> {
  return z.preprocess((value) => (value === null || value === "" ? undefined : value), schema.optional());
}

const text = optional(z.string());
const texts = optional(z.array(z.string()));
// kubectl reads YAML 1.1, where `yes` and `on` are booleans.
const flag = optional(z.union([z.boolean(), z.stringbool()]));

const cluster = z
  .object({
    server: text,
    "certificate-authority": text,
    "certificate-authority-data": text,
    "insecure-skip-tls-verify": flag,
    "tls-server-name": text,
    "proxy-url": text,
    extensions: optional(z.array(z.object({ name: text, extension: z.unknown().optional() }))),
  })
  .partial();

const exec = z
  .object({
    apiVersion: text,
    command: text,
    args: texts,
    env: optional(z.array(z.object({ name: z.string(), value: text.optional() }))),
    installHint: text,
    interactiveMode: text,
    provideClusterInfo: flag,
  })
  .partial();

const user = z
  .object({
    token: text,
    tokenFile: text,
    username: text,
    password: text,
    "client-certificate": text,
    "client-certificate-data": text,
    "client-key": text,
    "client-key-data": text,
    exec: optional(exec),
    "auth-provider": optional(
      z.object({ name: text, config: optional(z.record(z.string(), text)) }).partial(),
    ),
    as: text,
    "as-uid": text,
    "as-groups": texts,
    "as-user-extra": optional(z.record(z.string(), z.array(z.string()))),
  })
  .partial();

const context = z.object({ cluster: text, user: text, namespace: text }).partial();

const kubeconfig = z
  .object({
    "current-context": text,
    clusters: optional(z.array(z.object({ name: text, cluster: optional(cluster) }).partial())),
    users: optional(z.array(z.object({ name: text, user: optional(user) }).partial())),
    contexts: optional(z.array(z.object({ name: text, context: optional(context) }).partial())),
  })
  .partial();

/** Relative paths in an entry start from the file that it came from. */
interface Origin {
  name: string;
  file: string;
}

export type Cluster = z.output<typeof cluster> & Origin;
export type User = z.output<typeof user> & Origin;

interface Kubeconfig {
  currentContext: string | undefined;
  clusters: Cluster[];
  users: User[];
  contexts: (z.output<typeof context> & Origin)[];
}

/** Where names repeat, the first entry counts. With no cluster in any file, a pod uses its ServiceAccount. */
export async function loadKubeconfig(explicit: string | undefined): Promise<Kubeconfig> {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  // A pod's user has no home, and `homedir()` would throw.
  const home = process.env.HOME || process.env.USERPROFILE;
  const defaults = listed.length > 0 || !home ? listed : [join(home, ".kube", "config")];
  const paths = explicit ? [explicit] : defaults.filter((file) => existsSync(file));
  const files = await Promise.all(paths.map(readKubeconfig));
  const merged = {
    currentContext: files.find(({ currentContext }) => currentContext)?.currentContext,
    clusters: files.flatMap(({ clusters }) => clusters),
    users: files.flatMap(({ users }) => users),
    contexts: files.flatMap(({ contexts }) => contexts),
  };
  if (merged.clusters.length + merged.contexts.length > 0) return merged;
  if (process.env.KUBERNETES_SERVICE_HOST) return inCluster(process.env.KUBERNETES_SERVICE_HOST);
  throw new CannotRun("no cluster is configured; set KUBECONFIG, or pass --kubeconfig");
}

export function pathIn({ file }: Origin, path: string): string {
  return resolve(file, "..", path);
}

export async function readKubeconfig(path: string): Promise<Kubeconfig> {
  const refuse = (cause: string): never => {
    throw new CannotRun(`cannot read the kubeconfig ${path} (${cause}); fix it, or pass --kubeconfig`);
  };
  let parsed: unknown;
  try {
    const options = { uniqueKeys: false, merge: true, prettyErrors: false };
    const [document] = parseAllDocuments(await Bun.file(path).text(), options);
    // The parser's own message can quote the text, which holds credentials.
    if (document?.errors[0]) throw new Error(`not YAML at character ${document.errors[0].pos[0]}`);
    parsed = document?.toJS();
  } catch (error) {
    refuse(messageOf(error));
  }
  const { data, error } = kubeconfig.safeParse(parsed ?? {});
  const [issue] = error?.issues ?? [];
  if (!data) return refuse(`${formatPath(issue?.path as Path) || "the document"}: ${issue?.message}`);

  const file = resolve(path);
  return {
    currentContext: data["current-context"],
    clusters: (data.clusters ?? []).map(({ name = "", cluster }) => ({ ...cluster, name, file })),
    users: (data.users ?? []).map(({ name = "", user }) => ({ ...user, name, file })),
    contexts: (data.contexts ?? []).map(({ name = "", context }) => ({ ...context, name, file })),
  };
}

function inCluster(host: string): Kubeconfig {
  const origin = { name: "in-cluster", file: join(SERVICE_ACCOUNT_FOLDER, "namespace") };
  const server = `https://${host.includes(":") ? `[${host}]` : host}:${process.env.KUBERNETES_SERVICE_PORT || 443}`;
  const namespace = existsSync(origin.file) ? readFileSync(origin.file, "utf8").trim() : undefined;
  return {
    currentContext: origin.name,
    clusters: [{ ...origin, server, "certificate-authority": "ca.crt" }],
    users: [{ ...origin, tokenFile: "token" }],
    contexts: [{ ...origin, cluster: origin.name, user: origin.name, namespace }],
  };
}
