import { isLoopback } from "../../core/address.ts";
import { messageOf } from "../../core/failure.ts";
import { readAtMost } from "../../core/streams.ts";
import { classifyRefusal, PIN_NAME } from "./hub-answers.ts";
import { LoadFailure } from "./load-failure.ts";

export const TOKENIZER_FILE = "tokenizer.json";
export const MAX_FILE_BYTES: number = 64 * 2 ** 20;
const MAX_REDIRECTS = 5;
const ANSWER_TIMEOUT_MS = 10_000;
const DOWNLOAD_TIMEOUT_MS = 300_000;
const NAME_PART = /^\w([\w.-]{0,94}\w)?$/;

export interface HubAccess {
  /** As `HF_ENDPOINT`. Unset or empty means the public Hub. */
  endpoint?: string | undefined;
  token?: string | undefined;
}

export interface HubFile {
  bytes: Uint8Array;
  /** The Hub keeps it in LFS, and so names it by its SHA-256. */
  isLarge: boolean;
}

/** Whether the Hub could have a repository of this name. One that passes is safe in a URL and in a path. */
export function isRepositoryId(name: string): boolean {
  const parts = name.split("/");
  return parts.length <= 2 && parts.every((part) => NAME_PART.test(part)) && !/--|\.\./.test(name);
}

/** Why a picker with this access could not fetch the repository's tokenizer, or undefined if it could. */
export async function probeHub(repository: string, access: HubAccess): Promise<LoadFailure | undefined> {
  try {
    await new HubRepository(repository, access).commitOf("main");
    return undefined;
  } catch (error) {
    if (error instanceof LoadFailure) return error;
    throw error;
  }
}

/** One model's files on the Hub. Whatever goes wrong is thrown as a `LoadFailure`. */
export class HubRepository {
  readonly #name: string;
  readonly #endpoint: string;
  readonly #token: string;

  constructor(name: string, { endpoint, token = "" }: HubAccess) {
    if (!isRepositoryId(name)) {
      const shown = JSON.stringify(name.slice(0, 253));
      throw new LoadFailure(
        "unknown_repository",
        `${shown} is a path or an alias, not a repository; ${PIN_NAME}`,
      );
    }
    this.#name = name;
    this.#endpoint = endpoint?.trim().replace(/\/+$/, "") || "https://huggingface.co";
    this.#token = token.trim();
  }

  /** The commit that the revision is at, once it is seen to hold a tokenizer.json. Some mirrors do not say. */
  async commitOf(revision: string): Promise<string | undefined> {
    const { response, hubHeaders } = await this.#request("HEAD", revision, TOKENIZER_FILE, ANSWER_TIMEOUT_MS);
    if (response.status >= 400) throw classifyRefusal(response, this.#name, this.#token !== "");
    return hubHeaders.get("x-repo-commit")?.match(/^[0-9a-f]{40}$/)?.[0];
  }

  /** Undefined if the repository has no such file. */
  async download(revision: string, file: string): Promise<HubFile | undefined> {
    const { response, hubHeaders, url } = await this.#request("GET", revision, file, DOWNLOAD_TIMEOUT_MS);
    if (response.status === 404) return undefined;
    if (!response.ok) throw classifyRefusal(response, this.#name, this.#token !== "");

    const bytes = await readAtMost(response.body ?? [], MAX_FILE_BYTES).catch((error) => {
      throw unreachable(url, messageOf(error));
    });
    if (!bytes) throw tooLarge(`${file} of ${this.#name}`);
    const sha256 = hubHeaders.get("x-linked-etag")?.match(/[0-9a-f]{64}/)?.[0];
    if (sha256 && sha256 !== Bun.SHA256.hash(bytes, "hex")) throw unreachable(url, `${file} arrived damaged`);
    return { bytes, isLarge: sha256 !== undefined };
  }

  /** Follows redirects by hand, so that the token goes to the Hub alone and the Hub's own headers are kept. */
  async #request(
    method: "HEAD" | "GET",
    revision: string,
    file: string,
    timeoutMs: number,
  ): Promise<{ response: Response; hubHeaders: Headers; url: URL }> {
    const hub = webAddress(`${this.#endpoint}/${this.#name}/resolve/${encodeURIComponent(revision)}/${file}`);
    if (!hub)
      throw new LoadFailure("network", "HF_ENDPOINT is not an http or https URL; correct or unset it");
    // fetch would quote such a token in its error.
    if (/[^!-~]/.test(this.#token)) {
      const next =
        "store the token alone in the Secret of spec.tokenizer.hfTokenSecret and restart the picker";
      throw new LoadFailure(
        "bad_token",
        `the Hugging Face token holds a space or a stray character; ${next}`,
      );
    }

    const signal = AbortSignal.timeout(timeoutMs);
    const hubHeaders = new Headers();
    let url = hub;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const atHub = url.origin === hub.origin;
      const response = await fetch(url, {
        method,
        signal,
        redirect: "manual",
        headers: atHub && this.#token ? { authorization: `Bearer ${this.#token}` } : {},
        ...(isLoopback(url.hostname) && { proxy: false }),
      }).catch((error) => {
        throw unreachable(url, messageOf(error));
      });
      for (const [name, value] of response.headers) if (!hubHeaders.has(name)) hubHeaders.append(name, value);

      const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
      if (!location) {
        const isHubAnswer = atHub || response.headers.has("x-error-code");
        if (response.ok || isHubAnswer) return { response, hubHeaders, url };
        throw unreachable(url, `it answered ${response.status}`);
      }
      // A HEAD needs only the commit, and a CDN's address may be signed for GET alone.
      if (method === "HEAD" && hubHeaders.has("x-repo-commit")) return { response, hubHeaders, url };
      const next = webAddress(location, url);
      if (!next) throw unreachable(url, "it redirects to something other than a web address");
      url = next;
    }
    throw unreachable(url, `it redirects more than ${MAX_REDIRECTS} times`);
  }
}

export function tooLarge(file: string): LoadFailure {
  const next = "check that it is the model's own, or pin another tokenizer";
  return new LoadFailure("invalid_files", `${file} is over ${MAX_FILE_BYTES / 2 ** 20} MiB; ${next}`);
}

/** fetch would also read `file:` and `s3:` addresses. */
function webAddress(text: string, base?: URL): URL | undefined {
  const url = URL.parse(text, base?.href);
  return url?.protocol === "https:" || url?.protocol === "http:" ? url : undefined;
}

/** Names the host alone: the rest of a CDN's address is a credential. */
function unreachable(url: URL, detail: string): LoadFailure {
  const cause = detail.replace(/"?https?:\/\/\S+/g, url.host).replace(/[.?]$/, "");
  const next =
    "let the picker reach that host, set HF_ENDPOINT to a mirror, or use spec.tokenizer.source: local";
  return new LoadFailure("network", `could not download from ${url.host} (${cause}); ${next}`);
}
