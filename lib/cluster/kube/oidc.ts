// The `oidc` auth-provider, the one that kubectl still has built in.
import { realpath, rename, stat, writeFile } from "node:fs/promises";
import { parseDocument } from "yaml";
import type { Grant } from "./credentials.ts";
import { readKubeconfig, type User } from "./kubeconfig-file.ts";

const EXPIRY_MARGIN_MS = 10_000;
const TIMEOUT_MS = 30_000;

type Settings = Record<string, string | undefined>;

export async function oidcGrant({ name, file }: User): Promise<Grant> {
  // kubectl may have refreshed the tokens since we started.
  const { users } = await readKubeconfig(file);
  const index = users.findIndex((user) => user.name === name);
  const settings = users[index]?.["auth-provider"]?.config ?? {};
  const current = grantOf(settings["id-token"]);
  if (Date.now() < current.expiresAt) return current;

  const renewed = await refresh(settings);
  await save(file, index, renewed);
  return grantOf(renewed["id-token"]);
}

function grantOf(token: string | undefined): Grant & { expiresAt: number } {
  const claims = Buffer.from(token?.split(".")[1] ?? "", "base64url").toString();
  return { token, expiresAt: Number(/"exp"\s*:\s*(\d+)/.exec(claims)?.[1] ?? 0) * 1000 - EXPIRY_MARGIN_MS };
}

async function refresh(settings: Settings): Promise<Settings> {
  const {
    "idp-issuer-url": issuer,
    "client-id": clientId,
    "refresh-token": refreshToken,
    "client-secret": secret,
  } = settings;
  if (!issuer || !clientId || !refreshToken)
    throw new Error("the id-token has expired and cannot be refreshed; log in again");
  const { "idp-certificate-authority": caFile, "idp-certificate-authority-data": caData } = settings;
  const ca = caData ? Buffer.from(caData, "base64") : caFile && (await Bun.file(caFile).text());

  async function ask(url: string, init: RequestInit = {}): Promise<Settings> {
    const response = await fetch(url, { ...init, tls: { ca }, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`${url} answered ${response.status}; log in again`);
    return response.json().catch(() => ({})) as Promise<Settings>;
  }
  const { token_endpoint: endpoint = "" } = await ask(
    `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`,
  );
  const form = { grant_type: "refresh_token", refresh_token: refreshToken, client_id: clientId };
  // Every provider accepts the client secret as basic auth. A public client has no secret.
  const basic = secret && btoa(`${encodeURIComponent(clientId)}:${encodeURIComponent(secret)}`);
  const headers = basic ? { authorization: `Basic ${basic}` } : undefined;
  const answer = await ask(endpoint, {
    method: "POST",
    headers,
    body: new URLSearchParams(form),
    redirect: "manual",
  });
  if (!answer.id_token) throw new Error(`${issuer} gave no id_token; log in again`);
  return { "id-token": answer.id_token, "refresh-token": answer.refresh_token ?? refreshToken };
}

/** A refresh token may work only once, so the new one must reach the file or kubectl is logged out. */
async function save(link: string, index: number, tokens: Settings): Promise<void> {
  const file = await realpath(link);
  const document = parseDocument(await Bun.file(file).text(), { uniqueKeys: false });
  for (const [key, value] of Object.entries(tokens))
    document.setIn(["users", index, "user", "auth-provider", "config", key], value);
  const draft = `${file}.${crypto.randomUUID()}`;
  await writeFile(draft, document.toString({ lineWidth: 0 }), { mode: (await stat(file)).mode });
  await rename(draft, file);
}
