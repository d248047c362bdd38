import { basename } from "node:path";
import { isatty } from "node:tty";
import { z } from "zod";
import type { Grant } from "./credentials.ts";
import { type Cluster, pathIn, type User } from "./kubeconfig-file.ts";

const CLUSTER_EXTENSION = "client.authentication.k8s.io/exec";

const execCredential = z.object({
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});

/** Runs a credential plugin as kubectl does. It has our stderr, and our stdin if that is a terminal, to ask for a login. */
export async function runExecPlugin(user: User, cluster: Cluster, ca: string | undefined): Promise<Grant> {
  const { apiVersion, command = "", args = [], env = [], ...exec } = user.exec ?? {};
  const interactive = exec.interactiveMode !== "Never" && isatty(0);
  if (exec.interactiveMode === "Always" && !interactive)
    throw new Error(`${command} needs a terminal (interactiveMode: Always); run this in one`);

  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster, ca) : undefined };
  const variables = {
    ...process.env,
    ...Object.fromEntries(env.map(({ name, value = "" }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }),
  };
  const program = Bun.which(basename(command) === command ? command : pathIn(user, command));
  if (!program) {
    const hint = exec.installHint?.replace(/\s+/g, " ").trim() ?? "install it, or correct exec.command";
    throw new Error(`its plugin "${command}" was not found; ${hint}`);
  }
  const child = Bun.spawn([program, ...args], {
    env: variables,
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
  });
  // A parser's message would quote the output, and with it the secret.
  const [answer, code] = await Promise.all([child.stdout.json().catch(() => undefined), child.exited]);
  if (code !== 0) throw new Error(`${command} exited with ${code}; log in again`);

  const status = execCredential.safeParse(answer).data?.status;
  if (!status?.token && !status?.clientCertificateData)
    throw new Error(
      `${command} printed no ExecCredential with a token or a certificate; run it by hand to see why`,
    );
  return {
    token: status.token || undefined,
    cert: status.clientCertificateData || undefined,
    key: status.clientKeyData || undefined,
    expiresAt: Date.parse(status.expirationTimestamp ?? "") || undefined,
  };
}

function clusterInfo(cluster: Cluster, ca: string | undefined): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster["proxy-url"],
    config: cluster.extensions?.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}
