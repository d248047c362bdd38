// Finds a tokenizer's files: in a folder, in the Hub's cache, or on the Hub.
import { existsSync, lstatSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../../core/failure.ts";
import { HubRepository, MAX_FILE_BYTES, TOKENIZER_FILE, tooLarge } from "./hub.ts";
import { HubCache } from "./hub-cache.ts";
import { LoadFailure } from "./load-failure.ts";

const FILE_NAMES = [
  TOKENIZER_FILE,
  "tokenizer_config.json",
  "special_tokens_map.json",
  "chat_template.jinja",
  "chat_template.json",
  "additional_chat_templates/tool_use.jinja",
  "config.json",
  "params.json",
] as const;

export type TokenizerFiles = Partial<Record<(typeof FILE_NAMES)[number], Uint8Array>>;
export type Env = Readonly<Record<string, string | undefined>>;
export type TokenizerSource = { folder: string } | HubSource;
type HubSource = { repository: string; revision?: string | undefined; env: Env };
export type Warn = (message: string) => void;

export async function readFiles(origin: TokenizerSource, warn: Warn): Promise<TokenizerFiles> {
  if ("repository" in origin) return fromHub(origin, warn);
  return fromFolder(basename(origin.folder) === TOKENIZER_FILE ? dirname(origin.folder) : origin.folder);
}

function fromFolder(folder: string): TokenizerFiles {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    const next = "mount the tokenizer's files there with spec.podTemplate, or correct spec.tokenizer.path";
    throw new LoadFailure("bad_path", `there is no folder ${folder}; ${next}`);
  }
  const files: TokenizerFiles = Object.fromEntries(
    FILE_NAMES.map((file) => [file, read(join(folder, file))]),
  );
  if (files[TOKENIZER_FILE]) return files;
  if (lstatSync(join(folder, TOKENIZER_FILE), { throwIfNoEntry: false })) {
    const next = "mount the model's whole cache folder, blobs included, or copy the files with cp -L";
    throw new LoadFailure("bad_path", `${TOKENIZER_FILE} in ${folder} is a link that leads nowhere; ${next}`);
  }
  const next = "point spec.tokenizer.path at the folder that holds it";
  throw new LoadFailure("no_tokenizer_json", `${folder} has no ${TOKENIZER_FILE}; ${next}`);
}

function read(path: string): Uint8Array | undefined {
  if (!existsSync(path)) return undefined;
  if (statSync(path).size > MAX_FILE_BYTES) throw tooLarge(path);
  return readFileSync(path);
}

async function fromHub(
  { repository, revision = "main", env }: HubSource,
  warn: Warn,
): Promise<TokenizerFiles> {
  // A container's user may have no home.
  const caches = env.XDG_CACHE_HOME || join(env.HOME || env.USERPROFILE || tmpdir(), ".cache");
  const home = env.HF_HOME || join(caches, "huggingface");
  const token =
    env.HF_TOKEN?.trim() ||
    env.HUGGING_FACE_HUB_TOKEN?.trim() ||
    new TextDecoder().decode(read(env.HF_TOKEN_PATH || join(home, "token")));
  const hub = new HubRepository(repository, { endpoint: env.HF_ENDPOINT, token });
  const cache = new HubCache(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(home, "hub"), repository);

  const lastCommit = cache.commitOf(revision);
  const snapshot = lastCommit && cache.snapshot(lastCommit);
  const cached = snapshot && existsSync(join(snapshot, TOKENIZER_FILE)) ? snapshot : undefined;
  if (/^(1|on|yes|true)$/i.test(env.HF_HUB_OFFLINE ?? "")) {
    if (cached) return fromFolder(cached);
    const next = "fill the cache with `hf download`, or unset HF_HUB_OFFLINE";
    throw new LoadFailure("offline", `HF_HUB_OFFLINE is set and ${cache.folder} holds no tokenizer; ${next}`);
  }

  try {
    return await download(hub, cache, revision, warn);
  } catch (error) {
    if (!cached) throw error;
    warn(`using the cached tokenizer, which may be out of date: ${messageOf(error)}`);
    return fromFolder(cached);
  }
}

async function download(
  hub: HubRepository,
  cache: HubCache,
  revision: string,
  warn: Warn,
): Promise<TokenizerFiles> {
  const commit = await hub.commitOf(revision);
  let isWritable = true;
  const keep = (write: (commit: string) => void): void => {
    try {
      if (commit && isWritable) write(commit);
    } catch (error) {
      isWritable = false;
      const next = "make HF_HOME writable, or every start will download it";
      warn(`the tokenizer could not be cached (${messageOf(error)}); ${next}`);
    }
  };

  const files: TokenizerFiles = {};
  for (const file of FILE_NAMES) {
    if (commit) files[file] = read(join(cache.snapshot(commit), file));
    if (files[file] || (commit && cache.isKnownAbsent(commit, file))) continue;
    const content = await hub.download(commit ?? revision, file);
    files[file] = content?.bytes;
    keep((at) => cache.store(at, file, content));
  }
  // Last, so that the ref never names a snapshot with files still to come.
  keep((at) => cache.setCommit(revision, at));
  return files;
}
