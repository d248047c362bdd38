import { readFile } from "node:fs/promises";
import { CannotRun, messageOf } from "../../core/failure.ts";
import { runExecPlugin } from "./exec-plugin.ts";
import { type Cluster, pathIn, type User } from "./kubeconfig-file.ts";

/** Files are rotated well before their contents expire, and a 401 has them read again at once. */
const REREAD_MS = 30_000;

/** Credentials from an exec plugin or an OIDC provider. */
export interface Grant {
  token?: string;
  cert?: string;
  key?: string;
  /** By `Date.now()`. Without it, the grant is used until the API server rejects it. */
  expiresAt?: number;
}

export interface Credentials extends Omit<Grant, "token"> {
  ca?: string;
  authorization?: string;
}

/** Keeps one user's credentials until they expire or are rejected. Callers that overlap share one renewal. */
export class CredentialCache {
  readonly #cluster: Cluster;
  readonly #user: User;
  #current: Credentials | undefined;
  #renewing: Promise<Credentials> | undefined;

  constructor(cluster: Cluster, user: User) {
    this.#cluster = cluster;
    this.#user = user;
  }

  async get(): Promise<Credentials> {
    if (this.#current && Date.now() < (this.#current.expiresAt ?? Number.POSITIVE_INFINITY))
      return this.#current;
    this.#renewing ??= this.#renew().finally(() => {
      this.#renewing = undefined;
    });
    return this.#renewing;
  }

  /** Discards credentials after a 401. Returns whether renewing could give different ones. */
  reject(credentials: Credentials): boolean {
    if (this.#current === credentials) this.#current = undefined;
    return Boolean(this.#user.tokenFile ?? this.#user.exec ?? this.#user["client-certificate"]);
  }

  async #renew(): Promise<Credentials> {
    try {
      this.#current = await obtain(this.#cluster, this.#user);
      return this.#current;
    } catch (error) {
      throw new CannotRun(
        `cannot get credentials for the kubeconfig's user "${this.#user.name}": ${messageOf(error)}`,
      );
    }
  }
}

async function obtain(cluster: Cluster, user: User): Promise<Credentials> {
  const [ca, cert, key] = await Promise.all([
    pem(cluster, cluster["certificate-authority-data"], cluster["certificate-authority"]),
    pem(user, user["client-certificate-data"], user["client-certificate"]),
    pem(user, user["client-key-data"], user["client-key"]),
  ]);
  const { tokenFile, username, password = "", exec, "auth-provider": provider } = user;
  const fromFile =
    tokenFile && (await readNamed(user, tokenFile).catch((error) => user.token ?? Promise.reject(error)));
  const token = fromFile?.trim() || user.token;
  const basic = username && `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  const written = { ca, cert, key, expiresAt: Date.now() + REREAD_MS };
  if (token || basic) return { ...written, authorization: token ? bearer(token) : basic };

  if (provider) {
    if (provider.name !== "oidc")
      throw new Error(
        `kubectl no longer has the auth-provider "${provider.name}"; use your cloud's exec plugin`,
      );
    const { token = "", expiresAt } = await (await import("./oidc.ts")).oidcGrant(user);
    return { ...written, expiresAt, authorization: bearer(token) };
  }
  if (!exec || cert) return written;
  const { token: granted, ...grant } = await runExecPlugin(user, cluster, ca);
  return { ca, ...grant, authorization: granted && bearer(granted) };
}

/** `Headers` would refuse such a token too, but would quote it. */
function bearer(token: string): string {
  if (/^[ -~]*$/.test(token.trim())) return `Bearer ${token.trim()}`;
  throw new Error("the token has a line break or a character that a header cannot hold; copy it again");
}

async function pem(
  entry: Cluster | User,
  data: string | undefined,
  path: string | undefined,
): Promise<string | undefined> {
  return data ? Buffer.from(data, "base64").toString() : path && readNamed(entry, path);
}

function readNamed(entry: Cluster | User, path: string): Promise<string> {
  return readFile(pathIn(entry, path), "utf8").catch((error) => {
    throw new Error(`cannot read ${pathIn(entry, path)} (${error.code}); restore it, or log in again`);
  });
}
