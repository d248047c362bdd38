// A stand-in for the Hugging Face Hub and its CDN, on loopback or in a network that the test made.
import { scratch } from "./process.ts";

const refusal = (status, headers = {}) => new Response("refused", { status, headers });
const gitSha1 = (bytes) => new Bun.SHA1().update(`blob ${bytes.length}\0`).update(bytes).digest("hex");

/**
 * `repositories` maps a name to `{files, private?, gated?, granted?, movedTo?}`, and may be changed later.
 * `token` is the only valid token. While `hub.answer` is `{status, headers?}`, every request gets that.
 */
export function startHub(repositories, { token = "hf_valid", hostname = "127.0.0.1" } = {}) {
  const blobs = new Map();
  const listen = (host, respond) =>
    Bun.serve({
      hostname,
      port: 0,
      fetch(request) {
        const path = new URL(request.url).pathname;
        const authorization = request.headers.get("authorization");
        hub.requests.push({ host, method: request.method, path, authorization });
        return respond(path, authorization);
      },
    });

  const cdn = listen("cdn", (path) => new Response(blobs.get(path.slice(1))));
  const front = listen("hub", (path, authorization) => {
    if (hub.answer) return refusal(hub.answer.status, hub.answer.headers);
    if (authorization && authorization !== `Bearer ${token}`) {
      return refusal(401, { "x-error-message": "Invalid credentials in Authorization header" });
    }
    const [, name, file] = /^\/(.+?)\/resolve\/[^/]+\/(.+)$/.exec(path) ?? [];
    const repository = repositories[name];
    if (!repository || (repository.private && !authorization)) {
      return refusal(authorization ? 404 : 401, { "x-error-code": "RepoNotFound" });
    }
    if (repository.movedTo) return refusal(307, { location: path.replace(name, repository.movedTo) });
    if (repository.gated && !(authorization && repository.granted)) {
      return refusal(authorization ? 403 : 401, { "x-error-code": "GatedRepo" });
    }
    if (!repository.files[file]) return refusal(404, { "x-error-code": "EntryNotFound" });

    const bytes = Buffer.from(repository.files[file]);
    const headers = { "x-repo-commit": commitOf(repository) };
    if (file !== "tokenizer.json")
      return new Response(bytes, { headers: { ...headers, etag: `"${gitSha1(bytes)}"` } });
    const sha256 = Bun.SHA256.hash(bytes, "hex");
    blobs.set(sha256, bytes);
    const linked = { "x-linked-etag": `"${sha256}"`, "x-linked-size": String(bytes.length) };
    return refusal(302, { ...headers, ...linked, location: `${cdn.url}${sha256}?signature=secret` });
  });

  const hub = {
    url: front.url.origin,
    token,
    answer: undefined,
    requests: [],
    /** An environment that reaches this Hub alone, with an empty cache and no token. */
    env: () => ({
      HF_ENDPOINT: hub.url,
      HF_HOME: scratch(),
      HF_HUB_OFFLINE: "0",
      HF_HUB_CACHE: "",
      HF_TOKEN: "",
    }),
    stop: () => Promise.all([front.stop(true), cdn.stop(true)]),
  };
  return hub;
}

export function commitOf({ files }) {
  return Object.values(files)
    .reduce((hash, content) => hash.update(content), new Bun.SHA1())
    .digest("hex");
}
