import { REFUSALS, type Refusal } from "../../pick.ts";
import { type Prompt, readPrompt } from "../../router/prompt.ts";
import type { Budget } from "../budget.ts";
import { OVER_LIMIT } from "../limits.ts";
import { RequestBody } from "../request-body.ts";
import { type Dialect, dialectOf } from "./api-errors.ts";

/** With these a client would choose which engine of a server takes its request. */
const RANK_FIELDS = ["data_parallel_rank", "routed_dp_rank"];
const FORM_FIELD = Buffer.from('; name="model"\r\n');

/** A client's request until its response begins, with its body kept within the budget for a retry. */
export class ClientRequest implements Disposable {
  readonly method: string;
  /** With its query. */
  readonly path: string;
  /** With `:method` and `:path`, as the router knows them from a gateway. */
  readonly headers: Record<string, string>;
  readonly id: string;
  readonly dialect: Dialect;
  readonly startedAt = performance.now();
  /** Aborts when the client leaves, and when the request must give way before it has been sent. */
  readonly signal: AbortSignal;
  /** Resolves, in that second case, to the reason. */
  readonly overLimit: Promise<Refusal>;
  body: Uint8Array | undefined;
  /** False once the body has had to give way to others. An attempt that is under way goes on. */
  isRepeatable = true;
  readonly #held: RequestBody;
  #prompt: Prompt | undefined;
  #isSent = false;

  constructor(
    request: Request,
    path: string,
    budget: Budget,
    priorityOf: (headers: Record<string, string>) => number,
  ) {
    const headers: Record<string, string> = request.headers.toJSON();
    this.method = headers[":method"] = request.method;
    this.path = headers[":path"] = path;
    this.id = headers["x-request-id"] ||= crypto.randomUUID();
    this.headers = headers;
    this.dialect = dialectOf(path, "anthropic-version" in headers);

    const ended = followerOf(request.signal);
    const { promise, resolve } = Promise.withResolvers<Refusal>();
    this.signal = ended.signal;
    this.overLimit = promise;
    this.#held = new RequestBody(budget, {
      priority: priorityOf(headers),
      overflowed: (limit): void => {
        this.isRepeatable = false;
        if (this.#isSent) {
          this[Symbol.dispose]();
        } else {
          resolve(OVER_LIMIT[limit]);
          ended.abort();
        }
      },
    });
  }

  /** Resolves to the model that the request names, or to why it is refused. */
  async receive(request: Request): Promise<string | Refusal> {
    const body = await this.#held.read(request);
    if (!body) return this.overLimit;
    this.body = body;
    const { model, json, malformed = rankChosenIn(json) } = await this.parse();
    if (this.signal.aborted) return REFUSALS.cancelled;
    if (malformed) return { status: 400, code: "BadRequest", message: malformed };
    return !json && this.headers["content-type"]?.startsWith("multipart/") ? modelInForm(body) : model;
  }

  /** Call before each pick. */
  async parse(): Promise<Prompt> {
    this.#isSent = false;
    this.#prompt ??= await readPrompt(this.body, this.headers, this.#held.reserve, this.signal);
    return this.#prompt;
  }

  /** An engine may take minutes to its first byte, and a retry is rare, so that parses the body again. */
  sending(rewritten: Uint8Array | undefined): void {
    this.#isSent = false;
    this.#prompt = undefined;
    if (this.#held.sending() && rewritten) this.#held.reserve(rewritten.length);
  }

  sent(): void {
    this.#isSent = true;
  }

  [Symbol.dispose](): void {
    this.body = this.#prompt = undefined;
    this.#held.release();
  }
}

/** Outside the class, so that the listener does not keep the request in memory while its response streams. */
function followerOf(signal: AbortSignal): AbortController {
  const follower = new AbortController();
  if (signal.aborted) follower.abort();
  signal.addEventListener("abort", () => follower.abort());
  return follower;
}

function rankChosenIn(json: Prompt["json"]): string | undefined {
  const field = RANK_FIELDS.find((name) => (json?.[name] ?? null) !== null);
  return field && `the field "${field}" is for routers to set; leave it out`;
}

/** The model that a multipart form names, as for a transcription. */
function modelInForm({ buffer, byteOffset, length }: Uint8Array): string {
  const form = Buffer.from(buffer, byteOffset, length);
  const at = form.indexOf(FORM_FIELD);
  return at < 0 ? "" : (/\r\n\r\n(.*)\r\n/.exec(form.toString("utf8", at, at + 1024))?.[1] ?? "");
}
