// The tests' real components, for benchmarks. The harness has no types, so it is loaded by path and described here.
import { delimiter, join } from "node:path";

export const ROOT: string = join(import.meta.dir, "..");
export const BINARY: string = join(ROOT, "dist/kubectl-epp");

export interface Cluster {
  /** Has KUBECONFIG. */
  env: Record<string, string>;
  api<T = Record<string, unknown>>(method: string, path: string, body?: object): Promise<T>;
  kubectl(args: string[], input?: string): Promise<string>;
  apply(...objects: object[]): Promise<string>;
  newNamespace(): Promise<string>;
  installInferenceCrds(): Promise<void>;
  stop(): Promise<unknown>;
}

export function harness<T>(module: string): Promise<T> {
  return import(join(ROOT, "test/harness", `${module}.ts`));
}

/**
 * Starts this program again inside namespaces of its own, with the components on PATH, and returns only
 * there. That confines a peer that listens on every interface, and ends every process with the benchmark.
 */
export async function isolate(): Promise<void> {
  const { isIsolated, isolated } = await harness<{
    isIsolated: boolean;
    isolated(command: string[]): string[];
  }>("network");
  if (isIsolated) return;
  const { provideComponents } = await harness<{ provideComponents(): Promise<string[]> }>("components");
  const PATH = [...(await provideComponents()), process.env.PATH, "/usr/sbin", "/sbin"].join(delimiter);
  const env = { ...process.env, PATH, EPP_TEST_BINARY: BINARY, HF_HUB_OFFLINE: "1" };
  const { exitCode } = Bun.spawnSync(isolated(process.argv), {
    env,
    stdio: ["inherit", "inherit", "inherit"],
  });
  process.exit(exitCode ?? 1);
}

/** A real API server with the Inference Extension's CRDs. Call `isolate` first. */
export async function startCluster(): Promise<Cluster & AsyncDisposable> {
  const { removeScratch } = await harness<{ removeScratch(): void }>("process");
  const cluster = await (await harness<{ startCluster(): Promise<Cluster> }>("cluster")).startCluster();
  await cluster.installInferenceCrds();
  return { ...cluster, [Symbol.asyncDispose]: () => cluster.stop().then(removeScratch) };
}
